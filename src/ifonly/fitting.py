"""From a training table and a stack of draws to a fitted model, with any model of the user's."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ifonly.errors import InputError
from ifonly.fitted import Fitted
from ifonly.inference import diagnostics
from ifonly.models.outside import outside_stack
from ifonly.models.stack import Stack
from ifonly.report.words import percent
from ifonly.tables.layout import layout_of
from ifonly.tables.target import ClassTarget, NumberTarget
from ifonly.tables.training import TrainingData, describe_columns
from ifonly.trust import intervals
from ifonly.trust.leaks import leaks
from ifonly.trust.sample import draw_sample
from ifonly.verify import request
from ifonly.verify.fingerprint import Fingerprint, made_up_codes, spare_cells
from ifonly.verify.goal import class_goal, decide
from ifonly.verify.own_model import Form, adopt

_TRIED_ROWS = 16
_SCORED_ROWS = 1_000
_NEAR_SHARE = 0.2
_LEAST_AGREEMENT = 0.85


def assemble(
    data: TrainingData,
    get_draws: Callable[[], tuple[Stack, dict[str, Any]]],
    *,
    model: Any,
    threshold: Any,
    seed: int,
) -> Fitted:
    """Whatever can be refused is tried before `get_draws`, which takes long."""
    schema, gate = data.schema, request.read_threshold(threshold, data.target)
    layout, decider, fingerprint = layout_of(data.table, schema), None, None
    if model is not None:
        tried = data.table.take(np.arange(min(_TRIED_ROWS, len(data.table))))
        decider = adopt("Your model", model, Form(schema, data.target, layout), tried)
        decider.check_threshold(gate)
        codes = made_up_codes(schema)
        fingerprint = Fingerprint(codes, spare_cells(tried, schema, decider.names), codes[:0])
        values = decider.values(fingerprint.table(schema), codes, codes)
        fingerprint = fingerprint._replace(values=values)
    stack, report = get_draws()
    report["warnings"] += leaks(data)
    sample, rows = draw_sample(data, seed)
    report |= {
        "rows": len(data.codes),
        "seed": seed,
        "columns": describe_columns(schema),
        "notices": data.notices,
    }
    fitted = Fitted(
        schema, data.target, stack, gate, report, sample, False, layout, decider, fingerprint
    )
    if decider is not None:
        own, ours = fitted.decided(data.table.take(rows), sample.codes), fitted.mean(sample.codes)
        report["agreement"], concern = _agreement(fitted, own, ours)
        report["warnings"] += [concern] if concern else []
    return fitted


def outside_draws(
    data: TrainingData, network: Any, parameters: Any
) -> tuple[Stack, dict[str, Any]]:
    """Draws made elsewhere, scored on the table so that a mistake in wiring them up shows."""
    stack = outside_stack(network, parameters, data.schema, data.target)
    rows = np.random.default_rng(0).permutation(len(data.codes))[:_SCORED_ROWS]
    outputs = stack.outputs(data.schema.encode(data.codes[rows]))
    if not np.isfinite(outputs).all():
        raise InputError("network gives NaN or infinity on the table; check it and its parameters.")
    if isinstance(data.target, NumberTarget):
        noise = np.sqrt(((outputs - data.outcomes[rows]) ** 2).mean(axis=1))
        stack = replace(stack, noise=noise)
    elif _look_like_probabilities(outputs):
        raise InputError(
            "network seems to return probabilities; return logits, or their logarithm."
        )
    quality = diagnostics.quality(outputs, stack.noise, data.target, data.outcomes, rows, rows)
    concern = (
        "On the table the draws are no better than guessing; check that network takes the columns "
        "in the table's order, unscaled, and gives the classes in sorted order."
    )
    return stack, {
        "held_out": None,
        "on_table": quality,
        "sampler": {
            "inference": "made elsewhere",
            "draws": len(stack),
            "checking_draws": stack.checking,
        },
        "warnings": [] if quality["beats_guessing"] else [concern],
    }


def _look_like_probabilities(logits: np.ndarray) -> bool:
    # As logits they would be absurd: a lone one from 0 to 1 would never give the first class.
    shares = np.allclose(logits.sum(axis=-1), 1, atol=1e-3) or not logits[..., 0].any()
    return bool(shares and logits.min() >= 0 and logits.max() <= 1)


def _agreement(fitted: Fitted, own: np.ndarray, ours: np.ndarray) -> tuple[dict[str, Any], str]:
    """How alike the user's model and the draws' mean decide, and a warning if not enough."""
    consequence = (
        "so a confidence says little about your model. Fit on the rows and labels that it was "
        "trained on, or use confidence=None with challengers."
    )
    if not isinstance(fitted.target, ClassTarget):
        spread = np.maximum(own.var(axis=0), 1e-300)
        explained = float((1 - ((own - ours) ** 2).mean(axis=0) / spread).min())
        concern = (
            f"The draws follow only {percent(max(explained, 0))} of the variance of your model's "
            f"predictions, {consequence}"
        )
        return {"rows": len(own), "explained_variance": explained}, concern * (
            explained < _LEAST_AGREEMENT
        )
    given = decide(own, fitted.threshold)
    agree = given == decide(ours, fitted.threshold)
    goal = class_goal(given, fitted.target.width, fitted.threshold)
    margins = goal.margins(goal.as_output(own if fitted.has_probabilities else ours))[:, 0]
    nearest = np.argsort(np.abs(margins), kind="stable")[: int(np.ceil(_NEAR_SHARE * len(own)))]
    overall, near = float(agree.mean()), intervals.share(agree[nearest])
    concern = (
        f"Your model and the draws agree on only {percent(overall)} of rows, and on "
        f"{percent(near.value)} of those near the threshold, {consequence}"
    )
    too_low = overall < _LEAST_AGREEMENT or bool(near.high < 0.5)
    return {"rows": len(own), "overall": overall, "near_threshold": near.value}, concern * too_low
