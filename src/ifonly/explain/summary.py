"""Verdicts as the lines of a summary: a status and a reason for each."""

from dataclasses import dataclass

import numpy as np

from ifonly._util.batches import joined, taken
from ifonly.explain.batches import Attempt, Search, assess_unchanged
from ifonly.report import words
from ifonly.report.verdicts import Wording
from ifonly.verify.cases import Cases
from ifonly.verify.verifier import Verdict

Columns = dict[str, np.ndarray]  # of the summary


def find(search: Search, cases: Cases) -> "Findings":
    before = assess_unchanged(search.verifier, cases)
    searched = np.flatnonzero(~before.assessment.reached)
    return Findings(search, cases, before, searched, search.attempt(cases.take(searched)))


def unanswered(rows: np.ndarray, status: str, reason: str | list[str]) -> Columns:
    texts = {"status": status, "reason": reason}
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
        """The summary's lines but for the changes, and their codes: an answer's, or the case's."""
        proposed, places, ranks = self._ranked()
        already = np.flatnonzero(self.before.assessment.reached)
        verdict: Verdict = joined(
            [taken(self.attempt.verdict, proposed), taken(self.before, already)]
        )
        owners = np.append(self.searched[places], already)
        wording = Wording(self.search.verifier, self.cases.take(owners).goal, verdict)

        counts = np.bincount(places)
        told = [
            self._told(wording, line, place, counts[place], ranks[line])
            for line, place in enumerate(places)
        ]
        asked = self.search.verifier.confidence
        told += [
            ("already", words.too_unsure(c, asked))
            for c in self.before.assessment.confidence[already]
        ]
        status, reason = np.array(told, object).reshape(-1, 2).T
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
        }
        codes = np.where((status == "found")[:, None], verdict.codes, self.cases.codes[owners])
        return lines, codes

    def _bounds(self, places: np.ndarray, verdict: Verdict, status: np.ndarray) -> np.ndarray:
        """Equal to the cost where they differ only by the rounding of a sum."""
        bounds = np.full(len(status), np.nan)
        bounds[: len(places)] = self.attempt.effort.bound[places]
        proved = (status == "found") & (bounds >= verdict.cost * (1 - 1e-8))
        return np.where(proved, verdict.cost, bounds)

    def _ranked(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each case's accepted proposals, or else one that is not; their cases; their ranks."""
        owners, verdict = self.attempt.owners, self.attempt.verdict
        order = np.lexsort((verdict.cost, ~verdict.accepted, owners))
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        kept = verdict.accepted[order] & (ranks < self.search.count) | (ranks == 0)
        return order[kept], owners[order][kept], ranks[kept]

    def _told(
        self, wording: Wording, line: int, place: int, found: int, rank: int
    ) -> tuple[str, str]:
        """The status and the reason."""
        _, timed_out, obstacle, _ = (part[place] for part in self.attempt.effort)
        if wording.verdict.name[line] == "sound":
            missing = words.shortfall(found, self.search.count, timed_out=timed_out)
            return "found", missing if rank == found - 1 else ""
        if timed_out:
            return "timeout", words.TIMEOUT
        if obstacle.can_move and not self.search.searcher.thorough:
            return "none", wording.method_failed(line)
        return "none", wording.no_answer(line, obstacle)
