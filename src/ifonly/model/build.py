"""From a training table and draws to a `Fitted`, with any model of the user's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ifonly.draws.base import Draws, Form
from ifonly.draws.fingerprint import Fingerprint, made_up_codes, spare_cells
from ifonly.draws.own_model import adopt
from ifonly.model.agreement import agreement
from ifonly.model.fitted import Fitted
from ifonly.model.leaks import leaks
from ifonly.plausibility.sample import draw_sample
from ifonly.tables.layout import layout_of
from ifonly.tables.rows import unchanged
from ifonly.tables.training import TrainingData, describe_columns
from ifonly.verify.desired import read_threshold

_TRIED_ROWS = 16


def assemble(
    data: TrainingData,
    get_draws: Callable[[], tuple[Draws, dict[str, Any]]],
    *,
    model: Any,
    threshold: Any,
    seed: int,
) -> Fitted:
    """`get_draws` also gives the diagnostics. It takes long, so every refusal comes before it."""
    schema, threshold = data.schema, read_threshold(threshold, data.target)
    layout, decider, fingerprint = layout_of(data.table, schema), None, None
    if model is not None:
        tried = data.table.take(np.arange(min(_TRIED_ROWS, len(data.table))))
        decider = adopt("Your model", model, Form(schema, data.target, layout), tried)
        decider.check_threshold(threshold)
        codes = made_up_codes(schema)
        fingerprint = Fingerprint(codes, spare_cells(tried, schema, decider.names), codes[:0])
        fingerprint = fingerprint._replace(values=decider.values(fingerprint.rows(schema)))
    draws, report = get_draws()
    report["warnings"] += leaks(data)
    sample, kept = draw_sample(data, seed)
    report |= {
        "rows": len(data.codes),
        "seed": seed,
        "columns": describe_columns(schema),
        "notices": data.notices,
    }
    fitted = Fitted(
        schema, data.target, draws, threshold, report, sample, False, layout, decider, fingerprint
    )
    if decider is not None:
        report["agreement"], concern = agreement(
            fitted, unchanged(data.table, data.codes).take(kept)
        )
        report["warnings"] += [concern] if concern else []
    return fitted
