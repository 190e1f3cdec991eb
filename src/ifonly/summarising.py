"""Verdicts as the frames of an `Explanations`."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import isfinite
from typing import Any

import jax
import numpy as np
import pandas as pd

from ifonly.answering import Answering, Attempt, as_they_stand, joined
from ifonly.asking import Reading, adopt_all
from ifonly.fitted import Fitted
from ifonly.judging import Judgement, goals_in_words, values_of
from ifonly.report import rule_words, words
from ifonly.report.backdrop import Backdrop, Story
from ifonly.results import Explanations
from ifonly.tables.decode import decode, differences
from ifonly.tables.frames import Table
from ifonly.threads import batches
from ifonly.verify.cases import Cases
from ifonly.verify.goal import Threshold, goal_rows
from ifonly.verify.own_model import Form
from ifonly.verify.verifier import Verdict, own_standing

# A model whose slack no search could raise by this much, in logits or in standard deviations
# of the target, does not respond to its inputs.
_NO_RESPONSE = 0.02
_CASES_BETWEEN_LOOKS = 1_024

Lines = dict[str, np.ndarray]  # columns of the summary


def explain_cases(
    model: Fitted,
    answering: Answering,
    reading: Reading,
    threshold: Threshold | None,
    backdrop: Backdrop,
) -> Explanations:
    cases, answers = reading.readable(), []
    outputs = np.full((len(reading.table), model.target.width), np.nan)
    confidences = np.full(len(reading.table), np.nan)
    parts: list[Lines] = []
    # Against the clock, cases are read a block at a time, so that reading cannot use it all up.
    size = _CASES_BETWEEN_LOOKS if isfinite(answering.deadline) else max(1, len(cases))
    for at in batches(len(cases), size):
        if parts and answering.out_of_time():
            lines, codes = _unanswered(cases.rows[at], "timeout", words.TIMEOUT), cases.codes[at]
        else:
            findings = _find(model, answering, cases.take(at))
            (lines, codes), stood = findings.lines(), findings.before.standing
            outputs[cases.rows[at]], confidences[cases.rows[at]] = stood.output, stood.confidence
        parts.append(lines)
        answers.append(codes)
    if reading.complaints:
        rows = np.array(list(reading.complaints))
        parts.append(_unanswered(rows, "unreadable", list(reading.complaints.values())))
        answers.append(reading.codes[rows])
    order = np.lexsort([np.concatenate([part[key] for part in parts]) for key in ("rank", "row")])
    lines = {
        name: np.concatenate([p.get(name, np.full(len(p["row"]), np.nan)) for p in parts])[order]
        for name in parts[0]
    }
    rows = lines["row"]
    old, new = reading.codes[rows], np.vstack(answers)[order]
    changes, sentences = _changes(model, lines, old, new)
    lines |= {"changed": differences(old, new).sum(axis=1), "changes": np.array(sentences, object)}
    summary = pd.DataFrame(
        {name: pd.Series(v, dtype=str) if v.dtype == object else v for name, v in lines.items()}
    )
    originals = reading.table.take(rows)
    table = decode(model.schema, originals, old, new)
    found = np.flatnonzero(lines["status"] == "found")
    verified = Cases(table, found, new[found], goal_rows(reading.goal, rows[found]))
    return Explanations(
        without_target(model, table),
        reading.table,
        summary,
        changes,
        Story(
            goals_in_words(model, reading.goal),
            old,
            new,
            values_of(model, outputs)[rows],
            confidences[rows],
        ),
        backdrop,
        partial(_acceptance, model.form, verified, threshold),
    )


def _find(model: Fitted, answering: Answering, cases: Cases) -> "_Findings":
    before = as_they_stand(answering.verifier, cases)
    searched = np.flatnonzero(~before.standing.reached)
    attempt = answering.attempt(cases.take(searched))
    return _Findings(model, answering, cases, before, searched, attempt)


def _unanswered(rows: np.ndarray, status: str, reason: str | list[str]) -> Lines:
    texts = {"status": status, "reason": reason}
    filled = {name: np.full(len(rows), text, object) for name, text in texts.items()}
    return {"row": rows, "rank": np.zeros(len(rows), int), **filled}


def without_target(model: Fitted, rows: Table) -> Table:
    targets = {rows.find(name) for name in model.target.names}
    kept = [position for position in range(len(rows.names)) if position not in targets]
    return replace(rows, frame=rows.frame.iloc[:, kept])


@dataclass(frozen=True)
class _Findings:
    """All that is known about the readable cases once the search is over."""

    model: Fitted
    answering: Answering
    cases: Cases
    before: Verdict
    searched: np.ndarray  # the cases that `attempt` is about
    attempt: Attempt

    def lines(self) -> tuple[Lines, np.ndarray]:
        """The summary's lines but for the changes, and their codes: an answer's, or the case's."""
        proposed, places, ranks = self._ranked()
        already = np.flatnonzero(self.before.standing.reached)
        verdict: Verdict = joined(
            [_take(self.attempt.verdict, proposed), _take(self.before, already)]
        )
        owners = np.append(self.searched[places], already)
        judgement = Judgement(
            self.model, self.answering.verifier, self.cases.take(owners).goal, verdict
        )

        counts = np.bincount(places)
        told = [
            self._told(judgement, line, place, counts[place], ranks[line])
            for line, place in enumerate(places)
        ]
        asked = self.answering.verifier.confidence
        told += [
            ("already", words.too_unsure(c, asked))
            for c in self.before.standing.confidence[already]
        ]
        status, reason = np.array(told, object).reshape(-1, 2).T
        settled = (status == "found") | (status == "already")
        lines = {
            "row": self.cases.rows[owners],
            "rank": np.append(ranks, np.zeros(len(already), int)),
            "status": status,
            "reason": reason,
            "confidence": verdict.standing.confidence,
            **judgement.outcomes,
            "plausibility": np.where(settled, verdict.plausibility, np.nan),
            "cost": np.where(settled, verdict.cost, np.nan),
        }
        codes = np.where((status == "found")[:, None], verdict.codes, self.cases.codes[owners])
        return lines, codes

    def _ranked(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each case's accepted proposals, or else one that is not; their cases; their ranks."""
        owners, verdict = self.attempt.owners, self.attempt.verdict
        order = np.lexsort((verdict.cost, ~verdict.accepted, owners))
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        kept = verdict.accepted[order] | (ranks == 0)
        return order[kept], owners[order][kept], ranks[kept]

    def _told(
        self, judgement: Judgement, line: int, place: int, found: int, rank: int
    ) -> tuple[str, str]:
        """The status and the reason."""
        effort, verifier = self.attempt.effort, self.answering.verifier
        standing = judgement.verdict.standing
        if judgement.verdict.accepted[line]:
            missing = words.shortfall(
                found, self.answering.count, timed_out=effort.timed_out[place]
            )
            return "found", missing if rank == found - 1 else ""
        if effort.timed_out[place]:
            return "timeout", words.TIMEOUT
        if self.answering.method is not None and effort.can_move[place]:
            return "none", words.method_failed(
                judgement.fault(line)[1] or "It is on the very boundary."
            )
        obstacle, confidence = effort.obstacle[place], standing.confidence[line]
        gained = effort.best_slack[place] - self.before.standing.slack[self.searched[place]].min()
        unsure = bool(words.too_unsure(confidence, verifier.confidence))
        way_out = obstacle and rule_words.way_out(verifier.policy, obstacle.rules, obstacle.columns)
        return "none", words.none_found(
            can_move=effort.can_move[place],
            exhausted=effort.exhausted[place],
            responds=gained > _NO_RESPONSE,
            unsure=unsure and standing.reached[line],
            confidence=confidence,
            outcome=judgement.outcome(line),
            way_out=way_out or "",
        )


def _take(verdict: Verdict, rows: np.ndarray) -> Verdict:
    return jax.tree.map(lambda part: part[rows], verdict)


def _changes(
    model: Fitted, lines: Lines, old: np.ndarray, new: np.ndarray
) -> tuple[pd.DataFrame, list[str]]:
    """A line for each changed cell, and each answer's changes in words."""
    places, positions = np.nonzero(differences(old, new))
    columns = [model.schema.columns[at] for at in positions]
    names = [column.name for column in columns]
    before, after = (
        [c.value(code) for c, code in zip(columns, codes[places, positions].tolist(), strict=True)]
        for codes in (old, new)
    )
    changes = pd.DataFrame(
        {
            "row": lines["row"][places],
            "rank": lines["rank"][places],
            "column": pd.Series(names, dtype=str),
            "old": pd.Series(before, dtype=object),
            "new": pd.Series(after, dtype=object),
        }
    )
    ends = np.searchsorted(places, np.arange(len(old) + 1)).tolist()
    if model.schema.image_shape:
        return changes, [words.plural(b - a, "pixel") * (b > a) for a, b in pairwise(ends)]
    phrases = list(map(words.change, names, before, after))
    return changes, ["; ".join(phrases[a:b]) for a, b in pairwise(ends)]


def _acceptance(form: Form, answers: Cases, threshold: Threshold | None, models: Any) -> np.ndarray:
    """(models, answers): which of the user's models give each answer its outcome."""
    adopted = adopt_all("Model", models, form, answers, threshold)
    margins = [own_standing(each, answers, answers.codes)[1] for each in adopted]
    return np.array([each.min(axis=1) >= 0 for each in margins]).reshape(len(adopted), len(answers))
