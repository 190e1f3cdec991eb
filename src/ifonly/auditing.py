"""Anyone's counterfactuals through the verifier, and beside real rows."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.answering import as_they_stand, joined
from ifonly.fitted import Fitted
from ifonly.judging import Judgement, goals_in_words, values_of
from ifonly.pairing import read_pairs
from ifonly.report import rule_words
from ifonly.report.backdrop import Backdrop, Story
from ifonly.results import Audit
from ifonly.tables.decode import differences
from ifonly.threads import BLOCK, batches, run_all
from ifonly.trust.detectors import DETECTORS, LARGEST_INLIER_FACTOR
from ifonly.verify.cases import Cases
from ifonly.verify.goal import ClassGoal, Threshold
from ifonly.verify.verifier import FLOOR, Verdict, Verifier

VERDICTS = ("unreadable", "not_reached", "breaks_rules", "implausible", "fragile", "sound")
_logger = logging.getLogger("ifonly")


def audit_rows(
    model: Fitted,
    verifier: Verifier,
    counterfactuals: Any,
    desired: Any,
    originals: Any,
    threshold: Threshold | None,
    backdrop: Backdrop,
) -> Audit:
    reading, sources = read_pairs(model, counterfactuals, desired, originals, threshold)
    rows = reading.readable()
    cases = rows if sources is None else sources.take(rows.rows)
    if sources is None and verifier.policy.rules():
        _logger.warning(
            "Without originals, only the rules on values are checked, not those on changes."
        )

    def verify(at: np.ndarray, _: Any) -> Verdict:
        return verifier.verify(rows.take(at).table, cases.take(at), paired=sources is not None)

    verdict: Verdict = joined(run_all(verify, batches(len(rows), BLOCK)))
    judgement = Judgement(model, verifier, rows.goal, verdict)
    faults = np.array([judgement.fault(line) for line in range(len(rows))], object).reshape(-1, 2)
    uncertainties = _uncertainties(model, rows)
    novelty, against_real = _beside_real_rows(model, rows, uncertainties)
    lines = pd.DataFrame(
        {
            "verdict": faults[:, 0],
            "reason": faults[:, 1],
            "valid": verdict.standing.reached,
            "confidence": verdict.standing.confidence,
            **judgement.outcomes,
            **uncertainties,
            "plausibility": verdict.plausibility,
            **novelty,
            "broken_rules": [
                "; ".join(
                    rule_words.statement(verifier.policy, rule) for rule in rules if rule != FLOOR
                )
                for rules in verdict.broken
            ],
        }
    )
    values = np.full((len(reading.table), model.target.width), np.nan)
    confidences = np.full(len(reading.table), np.nan)
    if sources is not None:
        stood = as_they_stand(verifier, cases).standing
        values[rows.rows], confidences[rows.rows] = values_of(model, stood.output), stood.confidence
        before = _uncertainties(model, cases).assign(confidence=stood.confidence)
        lines = lines.assign(
            cost=verdict.cost, changed=differences(cases.codes, rows.codes).sum(axis=1)
        )
        lines = lines.join((lines[before.columns] - before).add_suffix("_change"))

    summary = lines.set_axis(rows.rows).reindex(range(len(reading.table)))
    texts = summary[["verdict", "reason", "broken_rules"]].astype(object)
    unread = {"verdict": "unreadable", "reason": pd.Series(reading.complaints), "broken_rules": ""}
    summary = summary.assign(**texts.fillna(unread).astype(str), valid=summary["valid"].eq(True))
    summary.insert(0, "row", np.arange(len(summary)) if sources is None else sources.rows)
    counts = {name: int((summary["verdict"] == name).sum()) for name in VERDICTS}
    sound = counts["sound"] / len(summary) if len(summary) else np.nan
    overall = {"rows": len(summary), "verdicts": counts, "sound": sound, **against_real}
    old = reading.codes if sources is None else sources.codes
    story = Story(goals_in_words(model, reading.goal), old, reading.codes, values, confidences)
    table = reading.table.take(np.arange(len(summary)))
    return Audit(table, summary.reset_index(drop=True), overall, story, backdrop)


def _uncertainties(model: Fitted, rows: Cases) -> pd.DataFrame:
    classes = rows.goal.desired.argmax(axis=1) if isinstance(rows.goal, ClassGoal) else None
    return model.uncertainties(rows.codes, classes)


def _beside_real_rows(
    model: Fitted, rows: Cases, uncertainties: pd.DataFrame
) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """Each detector's scores and percentiles, and paper B's figures for the set."""
    names = [f"{name}{suffix}" for name in DETECTORS for suffix in ("", "_percentile")]
    columns, realism = {name: np.full(len(rows), np.nan) for name in names}, model.realism
    if realism is None or not len(rows):
        return columns, {}
    own, real = (
        model.schema.min_max_scaled(codes) for codes in (rows.codes, realism.reference_codes)
    )
    real_scores = {}
    for name, score in realism.detectors.items():
        columns[name], real_scores[name] = score(own), score(real)
    # For each row: the mean over the real rows that it is compared with.
    typical = pd.DataFrame(np.nan, range(len(rows)), [*uncertainties, "lof_inliers", "autoencoder"])
    for cases, references in realism.references(rows.goal):
        for name, scores in real_scores.items():
            ladder = np.sort(scores[references])
            below = [
                np.searchsorted(ladder, columns[name][cases], side) for side in ("left", "right")
            ]
            columns[f"{name}_percentile"][cases] = 100 * np.mean(below, axis=0) / len(ladder)
        same_goal = rows.take(np.full(references.sum(), cases.argmax()))
        typical.loc[cases] = [
            *_uncertainties(
                model, replace(same_goal, codes=realism.reference_codes[references])
            ).mean(),
            (real_scores["lof"][references] <= LARGEST_INLIER_FACTOR).mean(),
            real_scores["autoencoder"][references].mean(),
        ]
    figures: dict[str, float] = {}
    means = {
        **uncertainties.mean(),
        "lof_inliers": (columns["lof"] <= LARGEST_INLIER_FACTOR).mean(),
    }
    for name, value in means.items():
        figures |= {name: float(value), f"real_{name}": float(typical[name].mean())}
    return columns, figures | {
        "svm_auc": float(columns["svm_percentile"].mean() / 100),
        "reconstruction_ratio": float(
            columns["autoencoder"].mean() / typical["autoencoder"].mean()
        ),
    }
