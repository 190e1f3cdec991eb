"""A model of the user's own, called on rows in the form that it was trained on."""

from dataclasses import dataclass, replace
from threading import Lock, RLock
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from ifonly.draws.base import Form
from ifonly.draws.threshold import Threshold
from ifonly.errors import InputError, listing
from ifonly.tables.cells import LabelIndex, plain, read_labels
from ifonly.tables.frames import Table
from ifonly.tables.layout import Layout, layout_of
from ifonly.tables.rows import Rows, unchanged
from ifonly.tables.schema import Schema
from ifonly.tables.target import ClassTarget, NumberTarget, Target

# The search runs in threads, and nothing says that a user's model may. So each model has a lock,
# found by its identity, since several explainers may share it.
_LOCKS: WeakValueDictionary[int, Any] = WeakValueDictionary()
_FINDING_A_LOCK = Lock()
# What a label counts as, for a model without probabilities: a margin that a search can step over.
_LABEL_ODDS = 1.5


@dataclass(frozen=True, eq=False)
class OwnModel:
    title: str  # as messages name it
    model: Any
    schema: Schema
    target: Target
    layout: Layout
    names: tuple[str, ...]  # the columns that it reads
    has_probabilities: bool = True

    def values(self, rows: Rows) -> np.ndarray:
        """Probabilities or standardised values."""
        if not len(rows):
            return np.zeros((0, self.target.width))
        return self._read(self._call(rows))

    def check_threshold(self, threshold: Threshold | None) -> None:
        if threshold is not None and not self.has_probabilities:
            raise InputError(
                f"{self.title} gives labels and no probabilities, so it cannot have a threshold; "
                "leave that out, or pass a model with predict_proba."
            )

    def tried_on(self, rows: Rows) -> "OwnModel":
        output = self._call(rows)
        self._read(output)
        return replace(self, has_probabilities=output.shape[1] == self.target.width)

    def _call(self, rows: Rows) -> np.ndarray:
        arranged = self.layout.arrange(self.schema, self.names, rows)
        wanted = ["predict_proba"] * isinstance(self.target, ClassTarget) + ["predict"]
        call = next((getattr(self.model, n) for n in wanted if hasattr(self.model, n)), self.model)
        try:
            with _lock_of(self.model):
                result = call(arranged)
            output = np.asarray(result.detach().cpu() if hasattr(result, "detach") else result)
        except Exception as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise InputError(
                f"{self.title} raised {type(error).__name__}: {cause}. It was "
                f"given {len(rows):,} rows as a {type(arranged).__name__}, with the columns "
                f"{listing(self.names)}; if it takes something else, wrap it in a function."
            ) from error
        if output.ndim not in (1, 2) or len(output) != len(rows):
            raise InputError(
                f"{self.title} returned the shape {output.shape} for {len(rows):,} rows; "
                "it must give a result for each."
            )
        output = output.reshape(len(rows), -1)
        broken = ~np.isfinite(output) if output.dtype.kind == "f" else pd.isna(output)
        if broken.any():
            place = rows.cases.place(int(broken.any(axis=1).argmax()))
            raise InputError(
                f"{self.title} returned NaN or infinity for {place}, or for a change to it; "
                "fix the model, or add rules that keep it from such rows."
            )
        return output

    def _read(self, output: np.ndarray) -> np.ndarray:
        target, numeric = self.target, output.dtype.kind in "biuf"
        if isinstance(target, NumberTarget):
            if not numeric or output.shape[1] != target.width:
                raise InputError(
                    f"{self.title} must return a number for each of {listing(target.names)}; "
                    'if it is a classifier, pass task="classification".'
                )
            return target.standardise(output.astype(float))
        if output.shape[1] == 1:
            return self._from_labels(output[:, 0], target)
        if (
            not numeric
            or output.shape[1] != target.width
            or output.min() < 0
            or not np.allclose(output.sum(axis=1), 1, atol=1e-2)
        ):
            raise InputError(
                f"{self.title} must return a probability for each of {listing(target.classes)}, "
                f"adding up to 1, and gave {listing(output[0].tolist())}; logits need a softmax."
            )
        return output.astype(float)[:, self._class_order(target)]

    def _from_labels(self, labels: np.ndarray, target: ClassTarget) -> np.ndarray:
        positions, _ = read_labels(pd.Series(labels), target.classes)
        if np.isnan(positions).any():
            raise InputError(
                f"{self.title} returned {plain(labels[np.isnan(positions).argmax()])!r}, which is "
                f"not one of {listing(target.classes)}; return labels, or probabilities of the "
                'shape (rows, classes). For a regressor, pass task="regression".'
            )
        odds = np.where(positions[:, None] == np.arange(target.width), _LABEL_ODDS, 1.0)
        return odds / odds.sum(axis=1, keepdims=True)

    def _class_order(self, target: ClassTarget) -> list[int]:
        own = [plain(label) for label in getattr(self.model, "classes_", range(target.width))]
        order = [LabelIndex(own).find(label) for label in target.classes]
        if own == list(range(target.width)):  # labels that were encoded in sorted order
            return list(range(target.width))
        if None in order:
            raise InputError(
                f"{self.title} has the classes {listing(own)}, and the target has "
                f"{listing(target.classes)}; fit both on the same labels."
            )
        return [position for position in order if position is not None]


def adopt(title: str, model: Any, form: Form, probes: Table) -> OwnModel:
    """Find out what a model reads and returns, by trying it on a few rows."""
    if isinstance(model, type) or not (
        hasattr(model, "predict") or hasattr(model, "predict_proba") or callable(model)
    ):
        raise InputError(
            f"{title} must be a fitted model with predict_proba or predict, or a function of a "
            f"frame, and cannot be {str(model)[:60]!r}."
        )
    schema, target, layout = form.schema, form.target, form.layout or layout_of(probes, form.schema)
    names = tuple(name for name in schema.input_names if schema.left_out.get(name) != "ignored")
    # Some libraries make names up for an array's columns, or rewrite those of a frame.
    declared = tuple(map(str, getattr(model, "feature_names_in_", ())))
    if declared and set(declared) <= set(schema.input_names):
        names = declared
    own = OwnModel(title, model, schema, target, layout, names)
    codes, _ = schema.read(probes)
    return own.tried_on(unchanged(probes, codes)) if len(codes) else own


def _lock_of(model: Any) -> Any:
    with _FINDING_A_LOCK:
        return _LOCKS.setdefault(id(model), RLock())
