"""A request, read against a fitted model: the threshold, the verifier, and what each case wants."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ifonly import __version__
from ifonly.draws.base import Form
from ifonly.draws.own_model import OwnModel, adopt
from ifonly.draws.threshold import Threshold
from ifonly.errors import InputError
from ifonly.explain.request import NORMS, Request, as_models, read_confidence
from ifonly.model.file import file_checksum
from ifonly.model.fitted import Fitted
from ifonly.report.context import Context
from ifonly.rules.policy import bind
from ifonly.tables.cells import plain, spell
from ifonly.tables.frames import Table
from ifonly.tables.rows import unchanged
from ifonly.verify.cases import Cases
from ifonly.verify.desired import read_goal, read_threshold
from ifonly.verify.goal import Goal, goal_rows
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


@dataclass(frozen=True)
class Question:
    fitted: Fitted
    request: Request
    threshold: Threshold | None
    verifier: Verifier

    def read(self, table: Any) -> Reading:
        fitted, opened = self.fitted, self.fitted.open(table)
        codes, complaints = fitted.schema.read(opened)

        def probabilities() -> np.ndarray:
            rows = np.delete(np.arange(len(codes)), list(complaints))
            result = np.full((len(codes), 2), 0.5)
            result[rows] = fitted.decided(unchanged(opened, codes).take(rows))
            return result

        desired = self.request.desired
        goal = read_goal(desired, fitted.target, self.threshold, len(codes), probabilities)
        return Reading(opened, codes, complaints, goal)

    def with_challengers(self, cases: Cases) -> "Question":
        """They are tried on some of the cases."""
        models, form = self.request.challengers, self.fitted.form
        challengers = adopt_all("Challenger", models, form, cases, self.threshold)
        return replace(self, verifier=replace(self.verifier, challengers=challengers))

    def context(self, *, searched: bool) -> Context:
        """What a report says around the answers, and what it takes to get them again."""
        fitted, request, verifier = self.fitted, self.request, self.verifier
        classes, threshold = getattr(fitted.target, "classes", ()), self.threshold
        desired = request.desired
        options = {
            "desired": "one for each case" if classes and np.ndim(desired) else desired,
            "confidence": verifier.confidence,
            "plausible": verifier.floor or False,
            "threshold": threshold and {spell(classes[threshold.position]): threshold.probability},
            "model": fitted.decider and _kind_of(fitted.decider),
            "challengers": [_kind_of(each) for each in verifier.challengers],
        }
        run = {
            "version": __version__,
            "model_sha256": file_checksum(fitted),
            "rules": request.rules.as_dict(),
            "options": _as_json(options | (request.search_options() if searched else {})),
            "seed": request.seed if searched else None,
        }
        return Context(
            fitted.schema,
            fitted.target,
            fitted.diagnostics,
            fitted.sample and fitted.sample.codes,
            verifier.policy,
            threshold,
            verifier.draws.checking,
            verifier.draws.description,
            fitted.has_probabilities,
            run,
        )


def ask(fitted: Fitted, request: Request) -> Question:
    floor = request.plausible
    if floor and fitted.rows_left_out:
        raise InputError(
            "This model was saved without its training rows, so it cannot judge plausibility; pass "
            "plausible=False (--no-plausible on the command line), or fit it again."
        )
    if floor and fitted.real_rows is None:
        # Programs that use a file of format 1 must go on working.
        _logger.warning(
            "This model file holds no training rows, so plausibility is not checked; fit it again."
        )
        floor = 0.0
    verifier = Verifier(
        fitted.schema,
        fitted.target,
        fitted.draws,
        bind(request.rules, fitted.schema),
        read_confidence(request.confidence, fitted.draws.checking),
        NORMS[request.norm],
        fitted.real_rows,
        floor,
        fitted.decider,
    )
    return Question(fitted, request, threshold_for(fitted, request.threshold), verifier)


def threshold_for(fitted: Fitted, given: Any) -> Threshold | None:
    threshold = fitted.threshold if given is None else read_threshold(given, fitted.target)
    if fitted.decider is not None:
        fitted.decider.check_threshold(threshold)
    return threshold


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


def _kind_of(own: OwnModel) -> str:
    return getattr(own.model, "__name__", type(own.model).__name__)


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple) or np.ndim(value):
        return [_as_json(part) for part in value]
    return None if value in (np.inf, -np.inf) else plain(value)  # an open end
