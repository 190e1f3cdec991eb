"""`fit`, `load` and the `Explainer`: the wiring between the other packages."""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from time import monotonic
from typing import Any

import numpy as np

from ifonly import asking
from ifonly.answering import Answering
from ifonly.auditing import audit_rows
from ifonly.disk import PathLike
from ifonly.errors import IfonlyWarning, InputError, require_whole
from ifonly.fitted import Fitted
from ifonly.pricing import price
from ifonly.report import text
from ifonly.results import Audit, Explanations, PriceOfCertainty
from ifonly.rules.spec import Rules, as_rules, column_names
from ifonly.search.published.walk import Method, read_method
from ifonly.storage import file_checksum, load_model, save_model
from ifonly.summarising import explain_cases
from ifonly.tables.cells import Label
from ifonly.tables.target import ClassTarget
from ifonly.tables.training import TrainingData, read_training_data
from ifonly.verify import request

RulesLike = Rules | Mapping[str, Any] | PathLike | None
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
    adversarial: float | None = None,
    model: Any = None,
    threshold: Mapping[Any, float] | None = None,
    seed: int = 0,
) -> "Explainer":
    """Fit a Bayesian neural network to a table.

    Args:
        table: A path, a pandas, Polars or Arrow frame, or a NumPy array, perhaps of images.
        target: The real outcome: a column's name, a list of names, or an array of labels.
        task: "classification" or "regression". By default it is inferred from the target.
        ignore: Columns that the model must not read.
        categorical: Columns whose numbers are codes, not amounts.
        inference: "mclmc", "nuts", "sgmcmc", "variational", "dropout", "ensemble" or "mlp".
            "auto" picks "mclmc", or "sgmcmc" for a large table.
        hidden: The widths of the hidden layers.
        draws: How many networks to keep: by default 192, or 50 for an ensemble.
        adversarial: Also train on rows moved this share of each number column's range the wrong
            way. For "mlp", "ensemble" and "dropout".
        model: Your own fitted model, which then decides: anything with `predict_proba` or
            `predict`, or a function of a frame.
        threshold: As in `{"approved": 0.7}`: give that class from that probability on.
        seed: One seed gives one model.
    """
    # Here, so that a program which only explains does not wait for the samplers' libraries.
    from ifonly.fitting import assemble
    from ifonly.inference.training import train

    seed = require_whole("seed", seed, 0)
    data = _read(table, target, task, ignore, categorical, keep_all=False)
    settings: dict[str, Any] = {"inference": inference, "draws": draws, "adversarial": adversarial}
    get_draws = partial(train, data, hidden=hidden, seed=seed, **settings)
    return _announced(assemble(data, get_draws, model=model, threshold=threshold, seed=seed))


def from_draws(
    table: Any,
    target: Any,
    *,
    network: Callable[[Any, Any], Any],
    parameters: Any,
    task: str | None = None,
    ignore: Iterable[str | int] | None = None,
    categorical: Iterable[str | int] | None = None,
    model: Any = None,
    threshold: Mapping[Any, float] | None = None,
    seed: int = 0,
) -> "Explainer":
    """An explainer for draws that were made elsewhere. The other arguments are those of `fit`.

    Args:
        network: A JAX function of one draw's parameters and of inputs (rows, columns), which gives
            logits or regression means. Inputs are the table's columns in order: numbers as they
            are written, and categories one-hot.
        parameters: Arrays, or dicts and lists of them, with the draws on the first axis.
    """
    from ifonly.fitting import assemble, outside_draws

    seed = require_whole("seed", seed, 0)
    data = _read(table, target, task, ignore, categorical, keep_all=True)
    get_draws = partial(outside_draws, data, network, parameters)
    return _announced(assemble(data, get_draws, model=model, threshold=threshold, seed=seed))


def load(path: PathLike, *, model: Any = None, network: Any = None) -> "Explainer":
    """Open a model file. It holds no code, so pass any `model` or `network` of your own again."""
    return Explainer(load_model(path, model=model, network=network))


def _read(
    table: Any, target: Any, task: Any, ignore: Any, categorical: Any, *, keep_all: bool
) -> TrainingData:
    ignore, categorical = column_names("ignore", ignore), column_names("categorical", categorical)
    data = read_training_data(table, target, task, ignore, categorical, keep_all=keep_all)
    for notice in data.notices:
        _logger.warning(notice)
    return data


def _announced(model: Fitted) -> "Explainer":
    for concern in model.diagnostics["warnings"]:
        warnings.warn(concern, IfonlyWarning, stacklevel=3)
    return Explainer(model)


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

    def save(self, path: PathLike, *, rows: bool = True) -> None:
        """Write the model file. It holds up to 6,000 training rows, unless `rows` is false."""
        save_model(self._model, path, rows=rows)

    def predict(self, table: Any, *, threshold: Mapping[Any, float] | None = None) -> Any:
        """Each row's `prediction`, `probability`, `confidence`, `epistemic` and `aleatoric`."""
        cases = self._model.open(table)
        codes = self._model.schema.read_strictly(cases)
        frame = self._model.predictions(cases, codes, asking.threshold_for(self._model, threshold))
        return cases.in_own_kind(frame.set_axis(cases.frame.index))

    def predict_draws(self, table: Any) -> np.ndarray:
        """Probabilities in the order of `classes`, or regression means: (draws, rows, outputs)."""
        model = self._model
        return model.draws(model.schema.read_strictly(model.open(table)))

    def explain(
        self,
        table: Any,
        desired: Any = None,
        *,
        confidence: float | str | None = "auto",
        rules: RulesLike = None,
        count: int = 1,
        norm: str = "l1",
        plausible: bool | float = True,
        challengers: Iterable[Any] | None = None,
        method: Method | str = "auto",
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
            confidence: The share of the checking draws that must agree; "auto" is 0.9, or None
                for a model of one draw. With None, only the decider counts.
            rules: What may change: a `Rules`, a dict, or the path of a TOML file.
            count: Up to this many answers for each case, which differ in the columns they change.
            norm: "l1" favours few changes, "l2" small ones.
            plausible: Steer toward real rows, to a plausibility of at least 0.05 or that number.
            challengers: More models of your own, which must all give the outcome too.
            method: One of the papers' searches, from `ifonly.methods`.
            threshold: Overrides the one given to `fit`.
            time_limit: Seconds for the whole call.
            seed: One seed gives one result.
        """
        model, deadline = self._model, monotonic() + request.read_time_limit(time_limit)
        count, seed = request.read_count(count), require_whole("seed", seed, 0)
        rules = as_rules(rules)
        verifier = asking.verifier_for(
            model, rules=rules, confidence=confidence, plausible=plausible, norm=norm
        )
        gate = asking.threshold_for(model, threshold)
        reading = asking.read_cases(model, table, desired, gate)
        rivals = asking.adopt_all("Challenger", challengers, model.form, reading.readable(), gate)
        answering = Answering(
            replace(verifier, challengers=rivals), read_method(method), count, deadline, seed
        )
        options = {"count": count, "norm": norm, "method": str(method), "time_limit": time_limit}
        backdrop = asking.backdrop(
            model, self._checksum, answering.verifier, rules, desired, gate, options, seed
        )
        return explain_cases(model, answering, reading, gate, backdrop)

    def price_of_certainty(
        self,
        case: Any,
        desired: Any = None,
        *,
        confidences: Sequence[float] | None = None,
        **options: Any,
    ) -> PriceOfCertainty:
        """One case's cheapest answer at each confidence, by default from 0.5 to 0.99.

        `options` are those of `explain`, but for `confidence` and `count`.
        """
        opened = self._model.open(case)
        if len(opened) != 1 or options.keys() & {"confidence", "count"}:
            raise InputError(
                "price_of_certainty takes one case, a list of confidences, and no confidence or "
                "count; use explain for more."
            )
        return price(
            lambda confidence: self.explain(opened, desired, confidence=confidence, **options),
            confidences,
            self._model.stack.checking,
        )

    def audit(
        self,
        counterfactuals: Any,
        desired: Any = None,
        *,
        originals: Any = None,
        rules: RulesLike = None,
        confidence: float | str | None = "auto",
        plausible: bool | float = True,
        threshold: Mapping[Any, float] | None = None,
    ) -> Audit:
        """Judge counterfactuals from any source by the checks that `explain` applies to its own.

        Args:
            counterfactuals: A table, or an `Explanations`, which brings its own originals.
            originals: The cases that they came from: paired by a column `ifonly_row`, else by
                position. A lone one stands for all. Without them `desired` must be given.
        """
        model, rules = self._model, as_rules(rules)
        verifier = asking.verifier_for(
            model, rules=rules, confidence=confidence, plausible=plausible
        )
        gate = asking.threshold_for(model, threshold)
        backdrop = asking.backdrop(model, self._checksum, verifier, rules, desired, gate, {}, None)
        return audit_rows(model, verifier, counterfactuals, desired, originals, gate, backdrop)

    @cached_property
    def _checksum(self) -> str | None:
        return file_checksum(self._model)
