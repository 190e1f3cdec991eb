"""From a training table and draws to a `Fitted`, with any model of the user's."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ifonly.draws.base import Draws, Form
from ifonly.draws.fingerprint import Fingerprint, made_up_codes, spare_cells
from ifonly.draws.libraries import opened
from ifonly.draws.own_model import OwnModel
from ifonly.draws.threshold import Threshold
from ifonly.errors import InputError
from ifonly.model.agreement import agreement
from ifonly.model.decider import Decider, examine
from ifonly.model.fitted import Fitted
from ifonly.model.leaks import leaks
from ifonly.model.protected import read_by_the_model, read_protected, sensitive_notice
from ifonly.plausibility.sample import draw_sample
from ifonly.tables.layout import layout_of
from ifonly.tables.rows import unchanged
from ifonly.tables.training import TrainingData, describe_columns
from ifonly.verify.desired import read_threshold

_logger = logging.getLogger("ifonly")


def assemble(
    data: TrainingData,
    get_draws: Callable[[TrainingData, Decider | None], tuple[Draws, dict[str, Any]]],
    *,
    seed: int,
    model: Any = None,
    threshold: Any = None,
    labels: Any = None,
    protected: tuple[str, ...] | None = None,
    copy: bool = False,
) -> Fitted:
    """`get_draws` also gives the diagnostics. It takes long, so every refusal comes before it."""
    given, layout = read_threshold(threshold, data.target), layout_of(data.table, data.schema)
    schema = replace(data.schema, protected=read_protected(protected or (), data.schema))
    sample, kept = draw_sample(data, seed)
    rows, decider, fingerprint = unchanged(data.table, data.codes).take(kept), None, None
    notices, warnings = [], []
    if model is not None:
        form = Form(schema, data.target, layout)
        decider = examine(opened(model), form, rows, sample.outcomes, labels, copy=copy)
        schema, own = replace(schema, unread=decider.unread), decider.own
        own.check_threshold(given)
        if threshold is None and (given := own.habits.threshold):
            notices.append(_own_threshold(own, given))
        codes = made_up_codes(schema)
        fingerprint = Fingerprint(codes, spare_cells(data.table, schema, own.names), codes[:0])
        fingerprint = fingerprint._replace(values=own.values(fingerprint.rows(schema)))
        read = [
            name for name in schema.protected if name in own.names and name not in schema.unread
        ]
        notices += decider.notices
        warnings += decider.warnings + read_by_the_model(read)
    elif labels is not None:
        raise InputError(
            "labels gives your own model's codes; pass the model too, or leave it out."
        )
    notices += sensitive_notice(schema) if protected is None else []
    _announce(notices)

    draws, report = get_draws(data._replace(schema=schema), decider)
    report |= {
        "warnings": report["warnings"] + leaks(data) + warnings,
        "rows": len(data.codes),
        "seed": seed,
        "columns": describe_columns(schema),
        "notices": data.notices + notices + _announce(report.get("notices", [])),
    }
    fitted = Fitted(schema, data.target, draws, given, report, sample, False, layout)
    if decider is not None:
        fitted.decider, fitted.fingerprint = decider.own, fingerprint
        report["agreement"], concern = agreement(fitted, rows)
        report["warnings"] += [concern] if concern else []
    return fitted


def _own_threshold(own: OwnModel, threshold: Threshold) -> str:
    label = getattr(own.target, "classes", ())[threshold.position]
    return (
        f"Your model gives {label!r} from a probability of {threshold.probability:.4g} on, so that "
        "is the threshold."
    )


def _announce(notices: list[str]) -> list[str]:
    for notice in notices:
        _logger.warning(notice)
    return notices
