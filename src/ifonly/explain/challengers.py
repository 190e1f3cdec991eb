"""More models of the user's: challengers, and the retrained ones that `survival` asks."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ifonly.draws.adoption import adopt, wrap
from ifonly.draws.base import Form
from ifonly.draws.libraries import opened
from ifonly.draws.own_model import Habits, OwnModel
from ifonly.draws.threshold import Threshold
from ifonly.draws.trees.copying import with_copy
from ifonly.draws.trees.features import UnreadableError
from ifonly.errors import InputError
from ifonly.explain.request import as_models
from ifonly.model.fitted import Fitted
from ifonly.tables.cells import Label
from ifonly.tables.rows import Rows
from ifonly.verify.cases import Cases

_EXAMPLES, _TRIED_CASES = 500, 16


class OtherModels(NamedTuple):
    """What it takes to call them. It holds no draws, so that a result stays small."""

    form: Form
    threshold: Threshold | None
    codes: tuple[Label, ...]  # the decider's, which they probably share
    examples: np.ndarray | None  # training rows, which can show that they do not
    outcomes: np.ndarray | None

    @classmethod
    def beside(cls, fitted: Fitted, threshold: Threshold | None) -> "OtherModels":
        codes, sample = fitted.decider.habits.codes if fitted.decider else (), fitted.sample
        if sample is None:
            return cls(fitted.form, threshold, codes, None, None)
        return cls(
            fitted.form, threshold, codes, sample.codes[:_EXAMPLES], sample.outcomes[:_EXAMPLES]
        )

    def adopt(self, title: str, models: Any, cases: Cases) -> tuple[OwnModel, ...]:
        models = enumerate(map(opened, as_models(models)))
        adopted = tuple(self._adopt(f"{title} {number}", each, cases) for number, each in models)
        for model in adopted if len(cases) else ():
            model.check_threshold(self.threshold)
        return adopted

    def with_copies(self, models: tuple[OwnModel, ...], cases: Cases) -> tuple[OwnModel, ...]:
        copies = list(models)
        for at, model in enumerate(models if len(cases) else ()):
            with suppress(UnreadableError):  # it is then only asked
                copies[at] = with_copy(model, self._rows(cases))[0]
        return tuple(copies)

    def _adopt(self, title: str, model: Any, cases: Cases) -> OwnModel:
        if not len(cases):  # so it will never be called
            return wrap(title, model, self.form, cases.source, Habits("values"))
        with suppress(InputError):  # it may know fewer categories than the training rows have
            rows = self._rows(cases)
            return adopt(title, model, self.form, rows, self.outcomes, presumed=self.codes).model
        rows = cases.changed_to(cases.codes).take(np.arange(min(_TRIED_CASES, len(cases))))
        return adopt(title, model, self.form, rows, None, presumed=self.codes).model

    def _rows(self, cases: Cases) -> Rows:
        rows = cases.changed_to(cases.codes)
        if self.examples is None:
            return rows.take(np.arange(min(_EXAMPLES, len(rows))))
        return rows.first_changed_to(self.examples)
