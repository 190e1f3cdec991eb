"""Draws that were sampled by another program."""

from typing import Any

import numpy as np

from ifonly.draws.neural.networks import OutsideNetworks
from ifonly.draws.neural.outside import outside_stack
from ifonly.draws.quality import quality
from ifonly.errors import InputError
from ifonly.tables.encoding import Encoding
from ifonly.tables.target import NumberTarget
from ifonly.tables.training import TrainingData

_SCORED_ROWS = 1_000


def outside_draws(
    network: Any, parameters: Any, data: TrainingData, _: Any
) -> tuple[OutsideNetworks, dict[str, Any]]:
    """Draws made elsewhere, scored on the table so that a mistake in wiring them up shows."""
    stack = outside_stack(network, parameters, data.schema, data.target)
    encoding = Encoding(data.schema)
    rows = np.random.default_rng(0).permutation(len(data.codes))[:_SCORED_ROWS]
    outputs = stack.outputs(encoding.encode(data.codes[rows]))
    if not np.isfinite(outputs).all():
        raise InputError("network gives NaN or infinity on the table; check it and its parameters.")
    if isinstance(data.target, NumberTarget):
        noise = np.sqrt(((outputs - data.outcomes[rows]) ** 2).mean(axis=1))
        stack.noise = noise
    elif _look_like_probabilities(outputs):
        raise InputError(
            "network seems to return probabilities; return logits, or their logarithm."
        )
    scores = quality(outputs, stack.noise, data.target, data.outcomes, rows, rows)
    concern = (
        "On the table the draws are no better than guessing; check that network takes the columns "
        "in the table's order, unscaled, and gives the classes in sorted order."
    )
    return OutsideNetworks(stack, encoding), {
        "held_out": None,
        "on_table": scores,
        "sampler": {
            "inference": "made elsewhere",
            "draws": len(stack),
            "checking_draws": stack.checking,
        },
        "warnings": [] if scores["beats_guessing"] else [concern],
    }


def _look_like_probabilities(logits: np.ndarray) -> bool:
    # As logits they would be absurd: a lone one from 0 to 1 would never give the first class.
    shares = np.allclose(logits.sum(axis=-1), 1, atol=1e-3) or not logits[..., 0].any()
    return bool(shares and logits.min() >= 0 and logits.max() <= 1)
