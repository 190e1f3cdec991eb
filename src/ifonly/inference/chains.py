"""Running several chains side by side, for any sampler."""

from collections.abc import Iterator
from math import ceil
from threading import Event
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import numpy as np

from ifonly import progress
from ifonly.inference import warm_start
from ifonly.inference.posterior import LogDensity, Observations
from ifonly.threads import run_all

CHAINS = 4


class Chain(Protocol):
    """One chain of a sampler. `log_density` is hashable, so that chains share compiled code."""

    warm_up_steps: ClassVar[int]
    steps_per_draw: ClassVar[int]
    step_size: float

    def __init__(self, log_density: LogDensity, position: np.ndarray) -> None: ...

    @property
    def position(self) -> jax.Array: ...

    def observe(self, data: Observations, key: Any) -> None:
        """Sample the posterior of `data` from here on."""

    def step(self, key: Any, *, tune: bool) -> bool:
        """Take one step, and say whether it diverged."""


class Samples(NamedTuple):
    draws: np.ndarray  # (draws per chain, chains, size), given every row
    trial_draws: np.ndarray  # likewise, before the held-out rows were seen
    step_size: float
    divergent_share: float


def sample(
    sampler: type[Chain],
    log_density: LogDensity,
    size: int,
    data: Observations,
    *,
    held_out: np.ndarray,
    draws: int,
    seed: int,
) -> Samples:
    """Warm up without the held-out rows, keep a few draws to score on them, then use every row.

    So the quality that is reported is honest, and the final model still wastes no data.
    """
    trial_data = jax.device_put(data._replace(weights=data.weights * ~held_out))
    data = jax.device_put(data)
    thinning, per_chain, trial_count = sampler.steps_per_draw, ceil(draws / CHAINS), 6
    adjusting_steps = sampler.warm_up_steps // 3
    steps = sampler.warm_up_steps + adjusting_steps + (trial_count + per_chain) * thinning
    advance = progress.start("Fitting", CHAINS * (warm_start.STEPS + steps))

    def run_chain(seeds: np.random.SeedSequence, abandoned: Event) -> Samples:
        random = np.random.default_rng(seeds)
        divergences: list[bool] = []

        def key() -> np.ndarray:
            return random.integers(2**32, size=2, dtype=np.uint32)

        def counted(steps: int) -> Iterator[None]:
            for _ in range(steps):
                if abandoned.is_set():
                    raise InterruptedError
                yield
                advance(1)

        def walk(steps: int, *, tune: bool) -> np.ndarray:
            for _ in counted(steps):
                diverged = chain.step(key(), tune=tune)
                if not tune:
                    divergences.append(diverged)
            return np.asarray(chain.position)

        start = warm_start.WarmStart(
            log_density, random.standard_normal(size, np.float32), trial_data
        )
        for _ in counted(warm_start.STEPS):
            start.step()
        chain = sampler(log_density, np.asarray(start.position))
        chain.observe(trial_data, key())
        walk(sampler.warm_up_steps, tune=True)
        trial = np.stack([walk(thinning, tune=True) for _ in range(trial_count)])
        chain.observe(data, key())
        walk(adjusting_steps, tune=True)
        kept = np.stack([walk(thinning, tune=False) for _ in range(per_chain)])
        return Samples(kept, trial, chain.step_size, float(np.mean(divergences)))

    def in_float32(seeds: np.random.SeedSequence, abandoned: Event) -> Samples:
        with jax.enable_x64(False):  # for this thread, whatever the program has chosen
            return run_chain(seeds, abandoned)

    chains = run_all(in_float32, np.random.SeedSequence(seed).spawn(CHAINS))
    return Samples(
        np.stack([chain.draws for chain in chains], axis=1),
        np.stack([chain.trial_draws for chain in chains], axis=1),
        float(np.mean([chain.step_size for chain in chains])),
        float(np.mean([chain.divergent_share for chain in chains])),
    )
