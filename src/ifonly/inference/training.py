"""From encoded rows to a stack of draws and its diagnostics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ifonly.errors import InputError, require_choice, require_whole
from ifonly.inference import diagnostics
from ifonly.inference.chains import CHAINS, Chain, sample
from ifonly.inference.mclmc import MicrocanonicalChain
from ifonly.inference.nuts import NoUTurnChain
from ifonly.inference.posterior import Observations, Posterior
from ifonly.models.network import Architecture
from ifonly.models.stack import Stack
from ifonly.tables.target import NumberTarget, Target

SAMPLERS: dict[str, type[Chain]] = {"mclmc": MicrocanonicalChain, "nuts": NoUTurnChain}
DEFAULT_DRAWS = 192
FEWEST_DRAWS = 32
MOST_WEIGHTS = 500_000_000  # over all draws: 2 GB
_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 2_000
_PROBE_ROWS = 128
# At 1, the prior holds logits too near zero where the classes separate cleanly.
_LOGIT_SCALE = 2.0


def train(
    inputs: np.ndarray,
    outcomes: np.ndarray,
    target: Target,
    *,
    inference: str,
    hidden: Sequence[int],
    draws: int | None,
    seed: int,
) -> tuple[Stack, dict[str, Any]]:
    """`outcomes` are class positions, or standardised values of shape (rows, outputs)."""
    require_choice("inference", inference, ["auto", *SAMPLERS])
    inference = "mclmc" if inference == "auto" else inference
    draws = draw_count(draws)
    regression = isinstance(target, NumberTarget)
    posterior = Posterior(_architecture(inputs.shape[1], hidden, target, draws), regression)

    random = np.random.default_rng(seed)
    classes = np.zeros(len(inputs), int) if regression else outcomes.astype(int)
    held_out = _hold_out(classes, random)
    outcomes = (outcomes if regression else np.eye(target.width)[classes]).astype(np.float32)
    data = Observations(inputs, outcomes, np.ones(len(inputs), np.float32))
    samples = sample(
        SAMPLERS[inference],
        posterior,
        posterior.size,
        data,
        held_out=held_out,
        draws=draws,
        seed=seed,
    )
    # In time order, so that the steering draws come first in every chain.
    stack = posterior.stack(samples.draws.reshape(-1, posterior.size)[:draws], len(inputs))

    trial = posterior.stack(samples.trial_draws.reshape(-1, posterior.size), len(inputs))
    trial_outputs = trial.outputs(inputs[held_out])
    probes = stack.outputs(random.permutation(inputs)[:_PROBE_ROWS])
    if isinstance(target, NumberTarget):
        scale = np.array(target.scale)
        quality = diagnostics.number_quality(trial_outputs, outcomes[held_out], scale)
    else:
        shares = outcomes[~held_out].mean(axis=0, dtype=float)
        quality = diagnostics.class_quality(trial_outputs, classes[held_out], shares)
        probes = probes[..., 1:] - probes[..., :1]  # only differences of logits mean anything
    by_chain = probes[: draws - draws % CHAINS].reshape(draws // CHAINS, CHAINS, -1)
    health = {
        "inference": inference,
        "chains": CHAINS,
        "draws": draws,
        "checking_draws": stack.checking,
        "step_size": samples.step_size,
        "divergent_share": samples.divergent_share,
        **diagnostics.chain_health(by_chain),
    }
    concerns = diagnostics.concerns(quality, health)
    return stack, {"held_out": quality, "sampler": health, "warnings": concerns}


def draw_count(draws: int | None) -> int:
    return require_whole("draws", DEFAULT_DRAWS if draws is None else draws, FEWEST_DRAWS, 100_000)


def _architecture(inputs: int, hidden: Any, target: Target, draws: int) -> Architecture:
    if not isinstance(hidden, list | tuple):
        raise InputError(f"hidden must list the layers' widths, as in (150, 150), not {hidden!r}.")
    widths = [require_whole("Each width in hidden", width, 1) for width in hidden]
    output_scale = 1.0 if isinstance(target, NumberTarget) else _LOGIT_SCALE
    architecture = Architecture((inputs, *widths, target.width), output_scale)
    if architecture.size * draws > MOST_WEIGHTS:
        raise InputError(
            f"The model would hold {architecture.size * draws:,} weights, and the limit is "
            f"{MOST_WEIGHTS:,}; use fewer draws or narrower hidden layers."
        )
    return architecture


def _hold_out(classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The same share of each class, but never all of one."""
    share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(classes))
    held_out = np.zeros(len(classes), bool)
    for label in np.unique(classes):
        rows = random.permutation(np.flatnonzero(classes == label))
        held_out[rows[: min(len(rows) - 1, int(np.ceil(share * len(rows))))]] = True
    return held_out
