"""Rows beside the real rows of the outcome that they want."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifonly.plausibility.density import Density, fit_density
from ifonly.plausibility.detectors import DETECTORS, Scorer
from ifonly.plausibility.sample import Sample
from ifonly.tables.columns import NumberColumn
from ifonly.tables.encoding import Encoding
from ifonly.verify.goal import Goal

FEWEST_REFERENCES = 40
# Scores that differ by less than this share are equal: they round differently in each batch.
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class RealRows:
    """Everything is fitted on first use, and the same each time, so threads may race for it."""

    encoding: Encoding
    sample: Sample
    has_classes: bool

    @cached_property
    def density(self) -> Density:
        codes, outcomes, reference = self.sample
        classes = outcomes[~reference] if self.has_classes else None
        return fit_density(self.encoding.encode(codes[~reference]), classes)

    @cached_property
    def detectors(self) -> dict[str, Scorer]:
        rows = self.encoding.min_max_scaled(self.sample.codes[~self.sample.reference])
        return {name: fit(rows) for name, fit in DETECTORS.items()}

    @cached_property
    def reference_codes(self) -> np.ndarray:
        return self.sample.codes[self.sample.reference]

    @cached_property
    def _reference_scores(self) -> np.ndarray:
        return self.anomaly_score(self.reference_codes)

    def anomaly_score(self, codes: np.ndarray) -> np.ndarray:
        return self.density.anomaly_score(self.encoding.encode(codes))

    def references(self, goal: Goal) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks of cases, and of the reference rows that they are compared with."""
        for cases, rows in goal.real_outcomes(self.sample.outcomes[self.sample.reference]):
            yield cases, rows | (rows.sum() < FEWEST_REFERENCES)

    def examples(self, goal: Goal) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks of cases, and the codes of the real rows that have the outcome that they want."""
        for cases, rows in goal.real_outcomes(self.sample.outcomes):
            yield cases, self.sample.codes[rows]

    def plausibility(self, codes: np.ndarray, goal: Goal) -> np.ndarray:
        scores, result = self.anomaly_score(codes), np.zeros(len(codes))
        for cases, rows in self.references(goal):
            real = np.sort(self._reference_scores[rows])
            lower = np.searchsorted(real, scores[cases] - _TIE * np.abs(scores[cases]))
            result[cases] = (1 + len(real) - lower) / (len(real) + 1)
        return result

    def max_anomaly(self, plausibility: np.ndarray, goal: Goal) -> np.ndarray:
        """The anomaly score up to which each case has at least that plausibility."""
        result = np.zeros(len(plausibility))
        for cases, rows in self.references(goal):
            ladder = np.concatenate([[np.inf], np.sort(self._reference_scores[rows])[::-1]])
            result[cases] = ladder[
                np.ceil(plausibility[cases] * len(ladder) - 1 - _TIE).clip(0).astype(int)
            ]
        return result

    def blame(self, codes: np.ndarray) -> np.ndarray:
        """(rows, columns): how far the anomaly score could fall by changing that cell alone."""
        inputs = self.encoding.encode(codes).astype(float)
        nearest, blame = self.density.by_normal(inputs).argmin(axis=1), np.zeros(codes.shape)
        for place in np.unique(nearest):
            normal, rows = self.density.normals[place], np.flatnonzero(nearest == place)
            pull, diagonal = normal.pull(inputs[rows]), normal.precision_diagonal
            for at, column in enumerate(self.encoding.schema.columns):
                start = self.encoding.offsets[at]
                if isinstance(column, NumberColumn):
                    blame[rows, at] = pull[:, start] ** 2 / diagonal[start]
                    continue
                own, each = start + np.nan_to_num(codes[rows, at]).astype(int), np.arange(len(rows))
                swap = 2 * (pull - pull[each, own, None] - normal.precision_rows(own))
                swap += diagonal + diagonal[own, None]
                blame[rows, at] = -swap[:, start : start + column.width].min(axis=1)
        return np.where(np.isnan(codes), 0, blame)
