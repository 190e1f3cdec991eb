"""A fitted model: everything that a model file holds, and its predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from ifonly.models.stack import Stack
from ifonly.tables.schema import Schema
from ifonly.tables.target import ClassTarget, NumberTarget, Target
from ifonly.threads import BLOCK, batches, run_all
from ifonly.trust import uncertainty
from ifonly.verify.goal import Threshold, decide


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    target: Target
    stack: Stack
    threshold: Threshold | None
    diagnostics: dict[str, Any]

    def draws(self, codes: np.ndarray) -> np.ndarray:
        """Probabilities or regression means, of shape (draws, rows, outputs)."""
        blocks = run_all(lambda at, _: self._draws(codes[at]), batches(len(codes), BLOCK))
        return np.concatenate(blocks, axis=1)

    def mean(self, codes: np.ndarray) -> np.ndarray:
        """The decider's probabilities or regression means, of shape (rows, outputs)."""
        blocks = batches(len(codes), BLOCK)
        return np.concatenate(run_all(lambda at, _: self._draws(codes[at]).mean(axis=0), blocks))

    def predictions(self, codes: np.ndarray, threshold: Threshold | None) -> pd.DataFrame:
        blocks = run_all(
            lambda at, _: self._predictions(codes[at], threshold), batches(len(codes), BLOCK)
        )
        return pd.concat(blocks, ignore_index=True)

    def _draws(self, codes: np.ndarray) -> np.ndarray:
        outputs = self.stack.outputs(self.schema.encode(codes)).astype(float)
        if isinstance(self.target, NumberTarget):
            return self.target.in_own_units(outputs)
        return softmax(outputs, axis=-1)

    def _predictions(self, codes: np.ndarray, threshold: Threshold | None) -> pd.DataFrame:
        draws = self._draws(codes)
        mean = draws.mean(axis=0)
        if isinstance(self.target, ClassTarget):
            given, rows = decide(mean, threshold), np.arange(len(codes))
            votes = decide(draws[self.stack.steering :], threshold) == given
            return pd.DataFrame(
                {
                    "prediction": pd.Series(self.target.classes).array.take(given),
                    "probability": mean[rows, given],
                    "confidence": votes.mean(axis=0),
                    **uncertainty.of_event(draws[:, rows, given])._asdict(),
                }
            )
        assert self.stack.noise is not None
        spread = uncertainty.of_quantity(draws, self.stack.noise * np.array(self.target.scale))
        columns: dict[str, np.ndarray] = {}
        for name, values in {"prediction": mean, **spread._asdict()}.items():
            columns |= self.target.per_output(name, values)
        return pd.DataFrame(columns)
