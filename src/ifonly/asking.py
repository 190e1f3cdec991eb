"""The arguments that `explain`, `audit` and the rest share, read against a fitted model."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ifonly import __version__
from ifonly.errors import InputError
from ifonly.fitted import Fitted
from ifonly.report.backdrop import Backdrop
from ifonly.rules.policy import bind
from ifonly.rules.spec import Rules, as_rules
from ifonly.tables.cells import plain, spell
from ifonly.tables.frames import Table
from ifonly.verify import request
from ifonly.verify.cases import Cases
from ifonly.verify.goal import Goal, Threshold, goal_rows
from ifonly.verify.own_model import Form, OwnModel, adopt
from ifonly.verify.verifier import Verifier

_TRIED_ROWS = 4
_logger = logging.getLogger("ifonly")


class Reading(NamedTuple):
    """A table of cases, of which some rows may be unreadable."""

    table: Table
    codes: np.ndarray
    complaints: dict[int, str]
    goal: Goal

    def readable(self) -> Cases:
        rows = np.delete(np.arange(len(self.table)), list(self.complaints))
        return Cases(self.table, rows, self.codes[rows], goal_rows(self.goal, rows))


def threshold_for(model: Fitted, given: Any) -> Threshold | None:
    threshold = model.threshold if given is None else request.read_threshold(given, model.target)
    if model.decider is not None:
        model.decider.check_threshold(threshold)
    return threshold


def read_cases(model: Fitted, table: Any, desired: Any, threshold: Threshold | None) -> Reading:
    opened = model.open(table)
    codes, complaints = model.schema.read(opened)

    def probabilities() -> np.ndarray:
        rows = np.delete(np.arange(len(codes)), list(complaints))
        result = np.full((len(codes), 2), 0.5)
        result[rows] = model.decided(opened.take(rows), codes[rows])
        return result

    goal = request.read_goal(desired, model.target, threshold, len(codes), probabilities)
    return Reading(opened, codes, complaints, goal)


def verifier_for(
    model: Fitted, *, rules: Any, confidence: Any, plausible: Any, norm: str = "l1"
) -> Verifier:
    floor = request.read_floor(plausible)
    if floor and model.rows_left_out:
        raise InputError(
            "This model was saved without its training rows, so it cannot judge plausibility; pass "
            "plausible=False (--no-plausible on the command line), or fit it again."
        )
    if floor and model.realism is None:
        # Programs that use a file of format 1 must go on working.
        _logger.warning(
            "This model file holds no training rows, so plausibility is not checked; fit it again."
        )
        floor = 0.0
    return Verifier(
        model.schema,
        model.stack,
        bind(as_rules(rules), model.schema),
        request.read_confidence(confidence, model.stack.checking),
        request.read_norm(norm),
        model.realism,
        floor,
        model.decider,
    )


def backdrop(
    model: Fitted,
    checksum: str | None,
    verifier: Verifier,
    rules: Rules,
    desired: Any,
    threshold: Threshold | None,
    options: dict[str, Any],
    seed: int | None,
) -> Backdrop:
    """What a report says around the answers, and what it takes to get them again."""
    classes = getattr(model.target, "classes", ())
    if classes and np.ndim(desired):
        desired = "one for each case"
    shared = {
        "desired": desired,
        "confidence": verifier.confidence,
        "plausible": verifier.floor or False,
        "threshold": threshold and {spell(classes[threshold.position]): threshold.probability},
        "model": model.decider and _kind_of(model.decider),
        "challengers": [_kind_of(each) for each in verifier.challengers],
    }
    run = {
        "version": __version__,
        "model_sha256": checksum,
        "rules": rules._as_dict(),
        "options": _as_json(shared | options),
        "seed": seed,
    }
    return Backdrop(
        model.schema,
        model.target,
        model.diagnostics,
        model.sample and model.sample.codes,
        verifier.policy,
        threshold,
        model.stack.checking,
        model.has_probabilities,
        run,
    )


def _kind_of(own: OwnModel) -> str:
    return getattr(own.model, "__name__", type(own.model).__name__)


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple) or np.ndim(value):
        return [_as_json(part) for part in value]
    return None if value in (np.inf, -np.inf) else plain(value)  # an open end


def as_models(models: Any) -> list[Any]:
    """One model may stand without its list. A pipeline or a forest is iterable, and is one."""
    if models is None:
        return []
    if any(hasattr(models, name) for name in ("predict", "predict_proba", "__call__")):
        return [models]
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise InputError(f"Give a list of fitted models or functions, not {str(models)[:60]!r}.")
    return list(models.values() if isinstance(models, Mapping) else models)


def adopt_all(
    title: str, models: Any, form: Form, cases: Cases, threshold: Threshold | None
) -> tuple[OwnModel, ...]:
    models = as_models(models)
    if not models:
        return ()
    tried = cases.take(np.arange(min(_TRIED_ROWS, len(cases)))).table
    adopted = tuple(
        adopt(f"{title} {number}", model, form, tried) for number, model in enumerate(models)
    )
    for model in adopted:
        model.check_threshold(threshold)
    return adopted
