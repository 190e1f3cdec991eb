"""Running several chains side by side, for any sampler."""

from math import ceil
from typing import Any, ClassVar, Protocol

import jax
import numpy as np

from ifonly._util import progress
from ifonly.draws.neural.inference.job import Job, Run, Samples, independent_runs
from ifonly.draws.neural.inference.posterior import LogDensity, Observations
from ifonly.draws.neural.inference.warm_start import WarmStart

CHAINS = 4
_TRIAL_DRAWS = 6


class Chain(Protocol):
    """One chain of a sampler. `log_density` is hashable, so that chains share compiled code."""

    warm_start_steps: ClassVar[int]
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


def sample(sampler: type[Chain], job: Job) -> Samples:
    """Warm up without the held-out rows, keep a few draws to score on them, then use every row.

    So the quality that is reported is honest, and the final model still wastes no data. Samples
    come in time order, so that the steering draws are the first of every chain.
    """
    data, size = job.data, job.posterior.size
    trial_data = data._replace(weights=data.weights * ~job.held_out)
    thinning, per_chain = sampler.steps_per_draw, ceil(job.draws / CHAINS)
    adjusting_steps = sampler.warm_up_steps // 3
    steps = sampler.warm_up_steps + adjusting_steps + (_TRIAL_DRAWS + per_chain) * thinning
    advance = progress.start("Fitting", CHAINS * (sampler.warm_start_steps + steps))

    def run_chain(run: Run) -> tuple[np.ndarray, np.ndarray, float, float]:
        divergences: list[bool] = []

        def walk(steps: int, *, tune: bool) -> np.ndarray:
            for _ in run.steps(steps, advance):
                diverged = chain.step(run.key(), tune=tune)
                if not tune:
                    divergences.append(diverged)
            return np.asarray(chain.position)

        position = run.random.standard_normal(size, np.float32)
        if sampler.warm_start_steps:
            start = WarmStart(job.posterior, position, trial_data)
            for _ in run.steps(sampler.warm_start_steps, advance):
                start.step()
            position = np.asarray(start.position)
        chain = sampler(job.posterior, position)
        chain.observe(trial_data, run.key())
        walk(sampler.warm_up_steps, tune=True)
        trial = np.stack([walk(thinning, tune=True) for _ in range(_TRIAL_DRAWS)])
        chain.observe(data, run.key())
        walk(adjusting_steps, tune=True)
        kept = np.stack([walk(thinning, tune=False) for _ in range(per_chain)])
        return kept, trial, chain.step_size, float(np.mean(divergences))

    kept, trial, step_sizes, divergent = zip(
        *independent_runs(run_chain, CHAINS, job.seed), strict=True
    )
    return Samples(
        np.stack(kept, axis=1).reshape(-1, size)[: job.draws],
        np.stack(trial, axis=1).reshape(-1, size),
        {
            "chains": CHAINS,
            "step_size": float(np.mean(step_sizes)),
            "divergent_share": float(np.mean(divergent)),
        },
    )
