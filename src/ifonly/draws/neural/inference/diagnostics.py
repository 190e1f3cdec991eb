"""Whether a sampler's chains agree."""

from typing import Any

import jax
import numpy as np
from blackjax.diagnostics import effective_sample_size, potential_scale_reduction

_WORST_RHAT = 1.1
_WORST_DIVERGENT_SHARE = 0.02
_MOST_PROBES = 256


def chain_health(outputs: np.ndarray) -> dict[str, float]:
    """Split R-hat and effective sample size of outputs shaped (draws per chain, chains, ...).

    Taken on outputs at real rows: weights are not identifiable, and probabilities saturate.
    Percentiles stand in for the worst, which among hundreds of probes is mostly noise.
    """
    half = len(outputs) // 2
    probes = outputs.reshape(*outputs.shape[:2], -1)[..., :_MOST_PROBES]
    rhat, ess = _rhat_and_ess(np.concatenate([probes[:half], probes[-half:]], axis=1))
    return {"rhat": float(np.percentile(rhat, 90)), "ess": float(np.percentile(ess, 10))}


@jax.jit
def _rhat_and_ess(probes: jax.Array) -> tuple[jax.Array, jax.Array]:
    axes = {"chain_axis": 1, "sample_axis": 0}
    return potential_scale_reduction(probes, **axes), effective_sample_size(probes, **axes)


def concerns(sampler: dict[str, Any]) -> list[str]:
    found: list[str] = []
    if "chains" not in sampler:
        return found
    # Even independent draws give an R-hat above 1 when the chains are short.
    by_chance = 2 * sampler["chains"] / sampler["draws"]
    if not sampler["rhat"] <= _WORST_RHAT + by_chance:
        found.append(
            f"The sampler's chains disagree (R-hat {sampler['rhat']:.2f}), so confidences are "
            "rough; fit with more draws."
        )
    if sampler["divergent_share"] > _WORST_DIVERGENT_SHARE:
        found.append(
            f"{sampler['divergent_share']:.0%} of the sampler's steps diverged, so confidences are "
            "rough; look for extreme values in the table, or choose another inference."
        )
    return found
