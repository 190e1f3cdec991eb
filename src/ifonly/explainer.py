"""`fit`, `load` and the `Explainer`: the wiring between the other packages."""

import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from time import monotonic
from typing import Any

import numpy as np

from ifonly.answering import Answering
from ifonly.disk import PathLike
from ifonly.errors import IfonlyWarning, require_whole
from ifonly.fitted import Fitted
from ifonly.inference.training import train
from ifonly.report import text
from ifonly.results import Explanations
from ifonly.rules.spec import Rules, column_names
from ifonly.storage import load_model, save_model
from ifonly.summarising import Findings
from ifonly.tables.cells import Label
from ifonly.tables.frames import as_table
from ifonly.tables.target import ClassTarget
from ifonly.tables.training import describe_columns, read_training_data
from ifonly.verify import request
from ifonly.verify.goal import Threshold, goal_rows
from ifonly.verify.verifier import Verifier

_logger = logging.getLogger("ifonly")


def fit(
    table: Any,
    target: Any,
    *,
    task: str | None = None,
    ignore: Iterable[str | int] | None = None,
    categorical: Iterable[str | int] | None = None,
    inference: str = "auto",
    hidden: Sequence[int] = (150, 150),
    draws: int | None = None,
    threshold: Mapping[Any, float] | None = None,
    seed: int = 0,
) -> "Explainer":
    """Fit a Bayesian neural network to a table.

    Args:
        table: A path, a pandas, Polars or Arrow frame, or a NumPy array.
        target: The real outcome: a column's name, a list of names, or an array of labels.
        task: "classification" or "regression". By default it is inferred from the target.
        ignore: Columns that the model must not read.
        categorical: Columns whose numbers are codes, not amounts.
        inference: "mclmc" (which "auto" picks) or "nuts".
        hidden: The widths of the hidden layers.
        draws: How many networks to keep from the posterior; 192 by default.
        threshold: As in `{"approved": 0.7}`: give that class from that probability on.
        seed: One seed gives one model.
    """
    seed = require_whole("seed", seed, 0)
    ignore, categorical = column_names("ignore", ignore), column_names("categorical", categorical)
    opened = as_table(table)
    data = read_training_data(opened, target, task, ignore, categorical)
    gate = request.read_threshold(threshold, data.target)
    for notice in data.notices:
        _logger.warning(notice)
    stack, diagnostics = train(
        data.inputs,
        data.outcomes,
        data.target,
        inference=inference,
        hidden=hidden,
        draws=draws,
        seed=seed,
    )
    for concern in diagnostics["warnings"]:
        warnings.warn(concern, IfonlyWarning, stacklevel=2)
    diagnostics |= {
        "rows": len(data.inputs),
        "seed": seed,
        "columns": describe_columns(data.schema),
        "notices": data.notices,
    }
    return Explainer(Fitted(data.schema, data.target, stack, gate, diagnostics))


def load(path: PathLike) -> "Explainer":
    """Open a model file that `Explainer.save` or `ifonly fit` wrote."""
    return Explainer(load_model(path))


class Explainer:
    """A fitted model, which predicts and explains. Get one from `fit` or `load`."""

    def __init__(self, model: Fitted) -> None:
        self._model = model

    def __repr__(self) -> str:
        title = f"Explainer of {', '.join(map(repr, self._model.target.names))}."
        return "\n".join([title, *text.model(self._model.diagnostics)])

    @property
    def classes(self) -> list[Label] | None:
        """The labels, sorted; None for regression."""
        target = self._model.target
        return list(target.classes) if isinstance(target, ClassTarget) else None

    @property
    def diagnostics(self) -> dict[str, Any]:
        """Held-out quality, the sampler's health, and how each column was read."""
        return deepcopy(self._model.diagnostics)

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        save_model(self._model, path)

    def predict(self, table: Any, *, threshold: Mapping[Any, float] | None = None) -> Any:
        """Each row's `prediction`, `probability`, `confidence`, `epistemic` and `aleatoric`."""
        cases = self._model.schema.open(table)
        codes = self._model.schema.read_strictly(cases)
        frame = self._model.predictions(codes, self._threshold(threshold))
        return cases.in_own_kind(frame.set_axis(cases.frame.index))

    def predict_draws(self, table: Any) -> np.ndarray:
        """Probabilities in the order of `classes`, or regression means: (draws, rows, outputs)."""
        schema = self._model.schema
        return self._model.draws(schema.read_strictly(schema.open(table)))

    def explain(
        self,
        table: Any,
        desired: Any = None,
        *,
        confidence: float | str | None = "auto",
        rules: Rules | Mapping[str, Any] | PathLike | None = None,
        norm: str = "l1",
        threshold: Mapping[Any, float] | None = None,
        time_limit: float | None = None,
        seed: int = 0,
    ) -> Explanations:
        """Find the cheapest change that gets each case the desired outcome.

        Args:
            table: The cases; one case may be a dict.
            desired: A label, or one for each case; with two classes, by default each case's other
                one. For regression `(low, high)` with None for an open end, or a dict of such
                pairs by output.
            confidence: The share of the checking draws that must agree; "auto" is 0.9. With None,
                only the decider counts.
            rules: What may change: a `Rules`, a dict, or the path of a TOML file.
            norm: "l1" favours few changes, "l2" small ones.
            threshold: Overrides the one given to `fit`.
            time_limit: Seconds for the whole call.
            seed: One seed gives one result.
        """
        started, model = monotonic(), self._model
        terms = request.read_terms(
            model.schema,
            model.stack.checking,
            rules=rules,
            confidence=confidence,
            norm=norm,
            time_limit=time_limit,
        )
        verifier = Verifier(model.schema, model.stack, terms.policy, terms.confidence, terms.norm)
        answering = Answering(verifier, started + terms.time_limit, require_whole("seed", seed, 0))

        cases = model.schema.open(table)
        codes, complaints = model.schema.read(cases)
        gate = self._threshold(threshold)
        goal = request.read_goal(desired, model.target, gate, len(codes), lambda: model.mean(codes))
        before = answering.assess(codes, goal)
        searched = np.setdiff1d(np.flatnonzero(~before.reached), list(complaints)).astype(int)
        attempt = answering.attempt(
            cases.take(searched), codes[searched], goal_rows(goal, searched), has_rules=bool(rules)
        )
        findings = Findings(
            model, cases, codes, complaints, goal, terms.confidence, before, searched, attempt
        )
        return findings.explanations()

    def _threshold(self, given: Any) -> Threshold | None:
        if given is None:
            return self._model.threshold
        return request.read_threshold(given, self._model.target)
