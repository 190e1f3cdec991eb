"""Each player's share of each case's shortfall from its reference rows."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ifonly._util import progress
from ifonly._util.batches import BLOCK, batches, joined
from ifonly._util.threads import core_count, run_all
from ifonly.draws.own_model import OwnModel
from ifonly.draws.trees.ensembles import Ensembles
from ifonly.errors import IfonlyWarning, InputError, listing
from ifonly.model.fitted import Fitted
from ifonly.reasons import mixtures, trees
from ifonly.reasons.players import players_of
from ifonly.reasons.reference import is_named, just_past, reference_rows
from ifonly.reasons.scale import adds_probabilities, weights_for
from ifonly.tables.rows import Rows
from ifonly.tables.target import ClassTarget
from ifonly.verify.cases import Cases
from ifonly.verify.goal import goal_rows
from ifonly.verify.verifier import Verifier, own_margins

_MOST_AT_ONCE, _FEWEST_AT_ONCE = 1_024, 64
_MIXTURES_AT_ONCE = 4_096
_LEAST_PROBABILITY = 1e-15  # since 0 has no log-odds


class Effects(NamedTuple):
    """Each is (cases, players), but for `cases`."""

    cases: np.ndarray  # the positions of those that lack the outcome
    effect: np.ndarray
    error: np.ndarray
    confidence: np.ndarray


class _Job(NamedTuple):
    at: np.ndarray  # cases that share the rest
    weights: np.ndarray
    reference: np.ndarray


@dataclass(frozen=True)
class Attribution:
    fitted: Fitted
    verifier: Verifier
    reference: Any
    count: int  # how many players each draw may name; with 0, the draws are not asked

    def __post_init__(self) -> None:
        if self.fitted.schema.image_shape:
            raise InputError("Reasons are for tables; for images, plot the result of explain.")
        decider, left_out = self.verifier.decider, self.fitted.schema.left_out
        names = decider.names if decider and not decider.copy else ()
        if ignored := [name for name in names if left_out.get(name) == "ignored"]:
            warnings.warn(
                f"Your model is given the ignored {listing(ignored)}, which cannot show among the "
                "reasons; if it reads that, fit without ignoring it.",
                IfonlyWarning,
                stacklevel=5,
            )
        self._rows  # noqa: B018, so that a bad reference is refused at once

    @cached_property
    def player_of(self) -> np.ndarray:
        schema = self.fitted.schema
        unread = set(schema.unread) if self.verifier.decider else schema.hidden
        return players_of(schema, self.verifier.policy, unread)

    @property
    def is_exact(self) -> bool:
        """Whether all is read from trees or linear scores, which is quick."""
        return self._copy is not None and (self._copies is not None or not self._voters)

    def effects(self, cases: Cases) -> Effects:
        outputs, lacking = _decided(self.verifier, cases, cases.codes)
        lacking = np.flatnonzero(lacking)
        cases, shape = cases.take(lacking), (len(lacking), self.player_of.max() + 1)
        found = Effects(lacking, np.zeros(shape), np.zeros(shape), np.full(shape, np.nan))
        advance = progress.start("Finding reasons", len(cases))

        def work(job: _Job, abandoned: Event) -> None:
            effects, found.error[job.at] = self._effects(cases.take(job.at), job, abandoned)
            found.effect[job.at], votes = effects[0], effects[1:]
            if len(votes):
                agree = (ranks_of(votes) < self.count) & ((votes > 0) == (effects[0] > 0))
                found.confidence[job.at] = agree.mean(axis=0)
            advance(len(job.at))

        run_all(work, list(self._jobs(cases, outputs[lacking])) if len(cases) else [])
        return found

    @cached_property
    def _rows(self) -> np.ndarray:
        return reference_rows(self.fitted, self.reference)

    @cached_property
    def _probabilities(self) -> bool:
        return adds_probabilities(self.verifier.decider)

    @cached_property
    def _copy(self) -> Ensembles | None:
        copy = self.verifier.decider and self.verifier.decider.copy
        return copy if copy and trees.adds_up(copy) else None

    @cached_property
    def _copies(self) -> Ensembles | None:
        copies = self.verifier.draws.ensembles()
        return copies if copies and trees.adds_up(copies) else None

    @cached_property
    def _voters(self) -> range:
        draws = self.verifier.draws
        return range(draws.steering, len(draws) if self.count else 0)

    def _jobs(self, cases: Cases, outputs: np.ndarray) -> Iterator[_Job]:
        weights = weights_for(self.fitted.target, cases.goal, outputs, self._probabilities)
        keys, near = weights, is_named(self.reference, "near")
        if near:
            keys, first = np.column_stack([weights, *cases.goal]), np.zeros(len(self._rows), int)
            theirs = _decided(self.verifier.with_copies(), cases.take(first), self._rows)[0]
        groups = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        for group in range(groups.max() + 1):
            alike, rows = np.flatnonzero(groups == group), self._rows
            if near:
                rows = rows[just_past(theirs, goal_rows(cases.goal, alike[:1]))]
            size = min(max(ceil(len(alike) / core_count()), _FEWEST_AT_ONCE), _MOST_AT_ONCE)
            for at in batches(len(alike), size if self.is_exact else 1):
                yield _Job(alike[at], weights[alike[0]], rows)

    def _effects(self, cases: Cases, job: _Job, abandoned: Event) -> tuple[np.ndarray, np.ndarray]:
        """Those of the decider and then of each voter, and the decider's errors."""

        def exact(e: Ensembles | None, model: int) -> np.ndarray | None:
            if e is None or abandoned.is_set():
                return None
            return trees.exact_shares(
                e, model, job.weights, self.player_of, cases.codes, job.reference
            )

        known = [exact(self._copy, 0), *(exact(self._copies, each) for each in self._voters)]
        errors = np.zeros((len(cases), self.player_of.max() + 1))
        shares = np.array([errors if each is None else each for each in known])
        asked = np.array([each is None for each in known])
        asked[1:] = asked[1:].any()
        for case in range(len(cases) * asked.any()):
            if abandoned.is_set():
                break
            scores = partial(self._scores, cases.take(np.array([case])), job.weights, asked)
            estimate = mixtures.estimate(scores, self.player_of, cases.codes[case], job.reference)
            shares[asked, case], errors[case] = estimate.shares, estimate.errors * asked[0]
        return 0 - shares, errors

    def _scores(
        self, case: Cases, weights: np.ndarray, asked: np.ndarray, codes: np.ndarray
    ) -> np.ndarray:
        """(models, rows), of the decider and the voters as far as they are `asked`."""
        decider, draws, parts = self.verifier.with_copies().decider, self.verifier.draws, []
        for at in batches(len(codes), _MIXTURES_AT_ONCE):
            rows, goal = case.changed_to(case.codes).first_changed_to(codes[at]), case.goal
            if decider is None:
                each = draws.outputs(rows)
                outputs = [goal.mean_output(each)[None], each[draws.steering :][: asked[1:].sum()]]
            else:
                outputs = [self._own_outputs(decider, rows)[None]] if asked[0] else []
                if asked[1:].any():
                    outputs.append(draws.outputs(rows, slice(draws.steering, None)))
            parts.append(np.vstack([self._scaled(each) @ weights for each in outputs]))
        return np.hstack(parts)

    def _own_outputs(self, decider: OwnModel, rows: Rows) -> np.ndarray:
        values = decider.values(rows)
        if not isinstance(self.fitted.target, ClassTarget):
            return values
        if not decider.has_probabilities:
            values = values == values.max(axis=1, keepdims=True)
        return np.log(values + _LEAST_PROBABILITY)

    def _scaled(self, outputs: np.ndarray) -> np.ndarray:
        if self._probabilities:
            return softmax(outputs, axis=-1)
        return outputs


def ranks_of(effects: np.ndarray) -> np.ndarray:
    """Along the last axis, from 0 for the largest."""
    return np.argsort(-effects, axis=-1, kind="stable").argsort(axis=-1)


def _decided(verifier: Verifier, cases: Cases, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The decider's outputs, and which rows lack the outcome."""
    if verifier.decider is not None:
        outputs, margins = own_margins(verifier.decider, cases, codes)
        return outputs, margins.min(axis=1) < 0

    def mean(at: np.ndarray, _: Event) -> np.ndarray:
        return cases.goal.mean_output(verifier.draws.outputs(cases.changed_to(codes).take(at)))

    outputs = joined(run_all(mean, batches(len(cases), BLOCK)))
    return outputs, cases.goal.margins(outputs).min(axis=1) < 0
