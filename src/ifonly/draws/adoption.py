"""Finding out what a user's model reads and returns, by trying it on rows."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ifonly.draws import libraries
from ifonly.draws.base import Form
from ifonly.draws.labels import by_name, by_prediction
from ifonly.draws.own_model import Habits, OwnModel
from ifonly.draws.threshold import Threshold, decide
from ifonly.errors import InputError, listing
from ifonly.tables.cells import Label, LabelIndex, plain
from ifonly.tables.frames import Table
from ifonly.tables.layout import layout_of
from ifonly.tables.rows import Rows
from ifonly.tables.target import ClassTarget

# Outputs that differ by more than this between two calls are noise, and not rounding.
_STEADY = 1e-4


class Adopted(NamedTuple):
    model: OwnModel
    notices: list[str]
    warnings: list[str]


def wrap(title: str, model: Any, form: Form, table: Table, habits: Habits) -> OwnModel:
    """For a model whose habits are known. `table` stands in for a layout that is not."""
    if isinstance(model, type) or not (
        hasattr(model, "predict") or hasattr(model, "predict_proba") or callable(model)
    ):
        raise InputError(
            f"{title} must be a fitted model with predict_proba or predict, or a function of a "
            f"frame, and cannot be {str(model)[:60]!r}."
        )
    schema = form.schema
    names = [name for name in schema.input_names if schema.left_out.get(name) != "ignored"]
    declared = libraries.declared_names(model, schema.input_names)
    known = [name for name in declared if name is not None]
    if known and len(known) == len(declared):
        names = known
    # Otherwise it goes by position: some libraries make names up for an array's columns.
    elif len(declared) == len(names) and any(
        name not in (None, placed) for name, placed in zip(declared, names, strict=True)
    ):
        raise InputError(
            f"{title} knows only some of the table's columns by name, and has those in another "
            "order; give the columns the names that it was trained on."
        )
    layout = form.layout or layout_of(table, schema)
    return OwnModel(title, model, schema, form.target, layout, tuple(names), habits)


def adopt(
    title: str,
    model: Any,
    form: Form,
    rows: Rows,
    outcomes: np.ndarray | None,
    *,
    codes: tuple[Label, ...] | None = None,
    presumed: tuple[Label, ...] | None = None,
) -> Adopted:
    """Its codes are `codes`, else those that its names or its predictions of `outcomes` show.

    Where those leave it unclear, they are `presumed`, or else in sorted order if that is empty.
    Without `presumed` the model is then refused.
    """
    own, target = wrap(title, model, form, rows.source, Habits("values")), form.target
    output = own.output(rows)
    _check_steady(own, rows, output)
    if not isinstance(target, ClassTarget):
        own.values(rows.take(np.arange(1)))
        return Adopted(own, [], [])
    own = replace(own, habits=_habits(own, output, target, codes))
    found, notices = own.habits.codes, []
    named = by_name(found, codes or target.classes)
    if codes and not named:
        raise InputError(f"labels gives {listing(codes)}, but {title} has {listing(found)}.")
    values = own.values(rows)
    if not named:
        named = None if outcomes is None else by_prediction(found, values, outcomes)
        # Probabilities without names are documented to come in the labels' sorted order.
        in_order = own.habits.output == "probabilities" and not hasattr(model, "classes_")
        if named and not (in_order and named == found):
            pairs = ", ".join(f"{c!r} is {n!r}" for c, n in zip(target.classes, named, strict=True))
            notices.append(
                f"By its predictions on the table, {pairs} to {title.lower()}; if that is wrong, "
                "set labels (--labels)."
            )
        elif not named and (in_order or presumed is not None):
            named = (presumed and by_name(found, presumed)) or found
    if not named:
        example = dict(zip(target.classes, found, strict=True))
        raise InputError(
            f"{title} has the classes {listing(found)} and the target has "
            f"{listing(target.classes)}, and its predictions do not show which is which; say so "
            f"with labels={example} (--labels {target.classes[0]}={found[0]}), or fit both on the "
            "same labels."
        )
    own = replace(own, habits=own.habits._replace(codes=named))
    return _with_its_threshold(own, rows, values[:, [found.index(n) for n in named]], notices)


def _check_steady(own: OwnModel, rows: Rows, output: np.ndarray) -> None:
    again = own.output(rows)
    differs = output != again
    if output.dtype.kind == again.dtype.kind == "f":
        differs = np.abs(output - again) > _STEADY * np.maximum(output.std(), np.abs(output))
    if differs.any():
        row, at = np.argwhere(differs)[0]
        raise InputError(
            f"{own.title} has noise in its output: for {own.describe(rows, row)} it gave "
            f"{plain(output[row, at])!r} and then {plain(again[row, at])!r}. No advice can be "
            "checked against that; fix its random seed, or turn off dropout and sampling."
        )


def _habits(
    own: OwnModel, output: np.ndarray, target: ClassTarget, given: tuple[Label, ...] | None
) -> Habits:
    """With the model's codes in its own order."""
    classes = own.own_classes
    if len(classes) != target.width:
        raise InputError(
            f"{own.title} has the classes {listing(classes)}, and the target has "
            f"{listing(target.classes)}; fit both on the same labels."
        )
    if output.shape[1] > 1:
        return Habits("probabilities", tuple(classes))
    seen = list(dict.fromkeys(map(plain, output[:, 0])))
    for labels in (given or target.classes, classes):
        index = LabelIndex(labels)
        if all(index.find(label) is not None or label in labels for label in seen):
            return Habits("labels", tuple(classes if hasattr(own.model, "classes_") else labels))
    if output.dtype.kind == "f" and target.width == 2 and 0 <= min(seen) <= max(seen) <= 1:
        return Habits("second", tuple(classes))
    return Habits("labels", tuple(sorted(seen)) if len(seen) == target.width else target.classes)


def _with_its_threshold(
    own: OwnModel, rows: Rows, values: np.ndarray, notices: list[str]
) -> Adopted:
    """The threshold that it states, or else the one that reproduces its `predict`."""
    model, target, threshold = own.model, own.target, None
    assert isinstance(target, ClassTarget)
    predicted = np.full(len(rows), np.nan)
    if own.habits.output == "probabilities" and hasattr(model, "predict_proba"):
        with suppress(AttributeError, InputError):  # it need not have a `predict`
            predicted = own.predicted(rows)
    if np.isnan(predicted).any():
        return Adopted(own, notices, [])
    stated = libraries.stated_threshold(model)
    if stated and 0 < stated[1] < 1:
        threshold = Threshold(own.habits.codes.index(plain(stated[0])), stated[1])
    differing = int((decide(values, threshold) != predicted).sum())
    # libsvm's probabilities come from a fit of their own, which its `predict` does not use.
    vetoes = bool(differing) or libraries.is_a(libraries.layers_of(model)[-1], "BaseSVC")
    if differing and target.width == 2 and 0 < predicted.sum() < len(rows):
        low, high = values[predicted == 0, 1].max(), values[predicted == 1, 1].min()
        if low < high:
            threshold, differing = Threshold(1, float(low + high) / 2), 0
    warnings = [
        f"{own.title}'s predict disagrees with its probabilities on {differing:,} of "
        f"{len(rows):,} rows, in a way that no threshold explains. An answer must satisfy both, "
        "but the predictions shown here follow the probabilities."
    ] * bool(differing)
    habits = own.habits._replace(threshold=threshold, vetoes=vetoes)
    return Adopted(replace(own, habits=habits), notices, warnings)
