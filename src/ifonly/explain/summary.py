"""Verdicts as the lines of a summary: a status and a reason for each."""

from dataclasses import dataclass

import numpy as np

from ifonly._util.batches import joined, taken
from ifonly.explain.batches import Attempt, Search, assess_unchanged
from ifonly.report import words
from ifonly.report.refusals import Refusals
from ifonly.report.verdicts import Wording
from ifonly.verify.cases import Cases
from ifonly.verify.verifier import Verdict

Columns = dict[str, np.ndarray]  # of the summary


def find(search: Search, cases: Cases) -> "Findings":
    before = assess_unchanged(search.verifier, cases)
    searched = np.flatnonzero(~before.assessment.reached)
    return Findings(search, cases, before, searched, search.attempt(cases.take(searched)))


def unanswered(rows: np.ndarray, status: str, reason: str | list[str]) -> Columns:
    texts = {"status": status, "reason": reason, "obstacle": ""}
    filled = {name: np.full(len(rows), text, object) for name, text in texts.items()}
    return {"row": rows, "rank": np.zeros(len(rows), int), **filled}


@dataclass(frozen=True)
class Findings:
    """All that is known about the readable cases once the search is over."""

    search: Search
    cases: Cases
    before: Verdict
    searched: np.ndarray  # the cases that `attempt` is about
    attempt: Attempt

    def lines(self) -> tuple[Columns, np.ndarray]:
        """The summary's lines but for the changes. Then the codes of each one's best legal row."""
        proposed, places, ranks = self._ranked()
        already = np.flatnonzero(self.before.assessment.reached)
        verdict: Verdict = joined(
            [taken(self.attempt.verdict, proposed), taken(self.before, already)]
        )
        owners = np.append(self.searched[places], already)
        cases = self.cases.take(owners)
        wording = Wording(self.search.verifier, cases.goal, verdict)
        refusals = Refusals(wording, cases.codes)

        counts, at_the_floor = np.bincount(places), self.attempt.at_the_floor[proposed]
        told = [
            self._told(refusals, line, place, counts[place], ranks[line], at_the_floor[line])
            for line, place in enumerate(places)
        ]
        asked = self.search.verifier.confidence
        told += [
            ("already", words.too_unsure(c, asked), "")
            for c in self.before.assessment.confidence[already]
        ]
        status, reason, obstacle = np.array(told, object).reshape(-1, 3).T
        settled = (status == "found") | (status == "already")
        lines = {
            "row": self.cases.rows[owners],
            "rank": np.append(ranks, np.zeros(len(already), int)),
            "status": status,
            "reason": reason,
            "confidence": verdict.assessment.confidence,
            **wording.outcomes,
            "plausibility": np.where(settled, verdict.plausibility, np.nan),
            "cost": np.where(settled, verdict.cost, np.nan),
            "bound": self._bounds(places, verdict, status),
            "obstacle": obstacle,
        }
        shown = np.isin(status, ("found", "none")) & verdict.legal
        return lines, np.where(shown[:, None], verdict.codes, cases.codes)

    def _bounds(self, places: np.ndarray, verdict: Verdict, status: np.ndarray) -> np.ndarray:
        """Equal to the cost where they differ only by the rounding of a sum."""
        bounds = np.full(len(status), np.nan)
        bounds[: len(places)] = self.attempt.effort.bound[places]
        proved = (status == "found") & (bounds >= verdict.cost * (1 - 1e-8))
        return np.where(proved, verdict.cost, bounds)

    def _ranked(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each case's accepted proposals, or else one that is not; their cases; their ranks."""
        owners, verdict = self.attempt.owners, self.attempt.verdict
        approved = verdict.approved
        order = np.lexsort((verdict.cost * approved, ~approved, ~verdict.accepted, owners))
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        kept = verdict.accepted[order] & (ranks < self.search.count) | (ranks == 0)
        return order[kept], owners[order][kept], ranks[kept]

    def _told(
        self, refusals: Refusals, line: int, place: int, found: int, rank: int, at_the_floor: bool
    ) -> tuple[str, str, str]:
        """The status, the reason and the obstacle."""
        _, timed_out, obstacle, _ = (part[place] for part in self.attempt.effort)
        if refusals.wording.verdict.name[line] == "sound":
            missing = words.shortfall(found, self.search.count, timed_out=timed_out)
            notes = [words.AT_THE_FLOOR] * bool(at_the_floor)
            return "found", " ".join(notes + [missing] * bool(rank == found - 1)).strip(), ""
        if timed_out:
            return "timeout", words.TIMEOUT, ""
        name = refusals.name(line, obstacle)
        if obstacle.can_move and not self.search.searcher.thorough:
            return "none", refusals.wording.method_failed(line), name
        return "none", refusals.reason(line, obstacle), name
