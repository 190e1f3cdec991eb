"""A fitted model: everything that a model file holds, and its predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from ifonly.models.stack import Stack
from ifonly.tables.frames import Table, as_table
from ifonly.tables.layout import Layout
from ifonly.tables.schema import Schema
from ifonly.tables.source import Needs
from ifonly.tables.target import ClassTarget, NumberTarget, Target
from ifonly.threads import BLOCK, batches, run_all
from ifonly.trust import uncertainty
from ifonly.trust.sample import Sample
from ifonly.verify.fingerprint import Fingerprint
from ifonly.verify.goal import Threshold, decide
from ifonly.verify.own_model import Form, OwnModel
from ifonly.verify.realism import Realism


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    target: Target
    stack: Stack
    threshold: Threshold | None
    diagnostics: dict[str, Any]
    sample: Sample | None = None
    rows_left_out: bool = False  # on purpose, unlike in a file of format 1
    layout: Layout | None = None
    decider: OwnModel | None = None
    fingerprint: Fingerprint | None = None  # of that decider
    file_sha256: str | None = None  # if it was loaded

    @cached_property
    def realism(self) -> Realism | None:
        return self.sample and Realism(
            self.schema, self.sample, isinstance(self.target, ClassTarget)
        )

    @property
    def form(self) -> Form:
        return Form(self.schema, self.target, self.layout)

    @property
    def has_probabilities(self) -> bool:
        return self.decider is None or self.decider.has_probabilities

    @cached_property
    def needs(self) -> Needs:
        return self.schema.needs(getattr(self.target, "classes", ()))

    def open(self, data: Any) -> Table:
        """A table of cases, checked to have every column that the model reads."""
        names, shape = self.schema.input_names, self.schema.image_shape
        return self.schema.check(as_table(data, names=names, needs=self.needs, image_shape=shape))

    def draws(self, codes: np.ndarray) -> np.ndarray:
        """Probabilities or regression means, of shape (draws, rows, outputs)."""
        blocks = run_all(lambda at, _: self._draws(codes[at]), batches(len(codes), BLOCK))
        return np.concatenate(blocks, axis=1)

    def mean(self, codes: np.ndarray) -> np.ndarray:
        """The mean of the draws, of shape (rows, outputs)."""
        blocks = batches(len(codes), BLOCK)
        return np.concatenate(run_all(lambda at, _: self._draws(codes[at]).mean(axis=0), blocks))

    def decided(self, table: Table, codes: np.ndarray) -> np.ndarray:
        """The decider's probabilities or regression values, of shape (rows, outputs)."""
        if self.decider is None:
            return self.mean(codes)
        values = self.decider.values(table, codes, codes)
        return self.target.in_own_units(values) if isinstance(self.target, NumberTarget) else values

    def predictions(
        self, table: Table, codes: np.ndarray, threshold: Threshold | None
    ) -> pd.DataFrame:
        own = None if self.decider is None else self.decided(table, codes)

        def block(at: np.ndarray, _: Any) -> pd.DataFrame:
            draws = self._draws(codes[at])
            return self._predictions(
                draws, draws.mean(axis=0) if own is None else own[at], threshold
            )

        return pd.concat(run_all(block, batches(len(codes), BLOCK)), ignore_index=True)

    def uncertainties(self, codes: np.ndarray, classes: np.ndarray | None) -> pd.DataFrame:
        """Of each row's class in `classes`, with the entropy split; or of each regression mean."""

        def block(at: np.ndarray, _: Any) -> pd.DataFrame:
            draws = self._draws(codes[at])
            if classes is None:
                return pd.DataFrame(self._variances(draws, None))
            entropies = uncertainty.entropies(draws)._asdict()
            variances = self._variances(draws, classes[at])
            return pd.DataFrame(variances | {f"{k}_entropy": v for k, v in entropies.items()})

        return pd.concat(run_all(block, batches(len(codes), BLOCK)), ignore_index=True)

    def _draws(self, codes: np.ndarray) -> np.ndarray:
        outputs = self.stack.outputs(self.schema.encode(codes)).astype(float)
        if isinstance(self.target, NumberTarget):
            return self.target.in_own_units(outputs)
        return softmax(outputs, axis=-1)

    def _predictions(
        self, draws: np.ndarray, decided: np.ndarray, threshold: Threshold | None
    ) -> pd.DataFrame:
        if isinstance(self.target, NumberTarget):
            return pd.DataFrame(
                self.target.per_output("prediction", decided) | self._variances(draws, None)
            )
        given = decide(decided, threshold)
        votes = decide(draws[self.stack.steering :], threshold) == given
        return pd.DataFrame(
            {
                "prediction": pd.Series(self.target.classes).array.take(given),
                "probability": decided[np.arange(len(given)), given]
                if self.has_probabilities
                else np.nan,
                "confidence": votes.mean(axis=0) if len(votes) else np.nan,
                **self._variances(draws, given),
            }
        )

    def _variances(self, draws: np.ndarray, classes: np.ndarray | None) -> dict[str, np.ndarray]:
        if isinstance(self.target, ClassTarget):
            return uncertainty.of_event(draws[:, np.arange(draws.shape[1]), classes])._asdict()
        assert self.stack.noise is not None
        spread = uncertainty.of_quantity(draws, self.stack.noise * np.array(self.target.scale))
        columns: dict[str, np.ndarray] = {}
        for name, values in spread._asdict().items():
            columns |= self.target.per_output(name, values)
        return columns
