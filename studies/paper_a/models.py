"""The data, the splits and the models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import ifonly
from studies.steps import Steps
from studies.vectors import Vectors

INFERENCES = {"MLP": "mlp", "Ensemble": "ensemble", "BNN": "auto", "BNN (NUTS)": "nuts"}
WITH_NUTS = ("pima", "german_credit")


@dataclass(frozen=True)
class Plan:
    data_sets: tuple[str, ...] = ("mnist", "german_credit", "pima", "online_news", "spambase")
    seeds: int = 3
    hidden: tuple[int, ...] = (150, 150)
    most_rows: int | None = None
    members: int = 50
    draws: int = 192
    nuts_draws: int | None = 96
    validation_cases: int = 32
    test_cases: int = 50
    retrainings: int = 8
    steps: tuple[float, ...] = (0.003, 0.01, 0.03, 0.1)
    distance_weights: tuple[float, ...] = (0.1, 1.0)
    iterations: tuple[int, ...] = (10, 30, 100)
    # The saliency search's steps, and its numbers of iterations.
    saliency_grid: tuple = ((0.05, 0.1, 0.2), (3, 10, 30))
    pixel_grid: tuple = ((0.2, 1.0), (30, 100, 300))

    def runs(self, steps):
        """MNIST has one seed."""
        return [
            Run(self, steps, name, seed)
            for seed in range(self.seeds)
            for name in self.data_sets
            if name != "mnist" or seed == 0
        ]


QUICK = Plan(
    data_sets=("mnist", "pima"),
    seeds=1,
    hidden=(8,),
    most_rows=300,
    members=4,
    draws=32,
    nuts_draws=None,
    validation_cases=6,
    test_cases=6,
    retrainings=1,
    steps=(0.3,),
    distance_weights=(0.1,),
    iterations=(20,),
    saliency_grid=((0.1, 0.2), (10,)),
    pixel_grid=((1.0,), (50,)),
)


def take(rows, positions):
    return rows[positions] if isinstance(rows, np.ndarray) else rows.iloc[positions]


@dataclass(frozen=True)
class Run:
    """One data set under one seed."""

    plan: Plan
    steps: Steps
    name: str
    seed: int

    def __str__(self):
        return f"{self.name}-{self.seed}"

    @property
    def titles(self):
        nuts = self.name in WITH_NUTS and self.plan.nuts_draws
        return [title for title, way in INFERENCES.items() if way != "nuts" or nuts]

    @cached_property
    def parts(self):
        """Inputs and labels for "training", "validation" and "test"."""
        random, kept_back = np.random.default_rng(self.seed), self.plan.validation_cases
        if self.name == "mnist":
            inputs, labels = (
                np.concatenate(both)
                for both in zip(_digits("mnist"), _digits("mnist_test"), strict=True)
            )
            training, rest = np.arange(60_000), 60_000 + random.permutation(10_000)
        else:
            table = ifonly.datasets.load(self.name)
            inputs, labels = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
            rest, training = np.split(random.permutation(len(table)), [len(table) // 5 + kept_back])
        most = self.plan.most_rows
        rows = {
            "training": training[:most],
            "validation": rest[:kept_back],
            "test": rest[kept_back:][:most],
        }
        return {part: (take(inputs, at), labels[at]) for part, at in rows.items()}

    @cached_property
    def vectors(self):
        return Vectors(self.parts["training"][0])

    def model(self, title):
        plan = self.plan
        draws = {"MLP": 1, "Ensemble": plan.members, "BNN": plan.draws}.get(title, plan.nuts_draws)
        return self.steps.explainer(
            f"{self}-{title}",
            lambda: ifonly.fit(
                *self.parts["training"],
                inference=INFERENCES[title],
                hidden=plan.hidden,
                draws=draws,
                seed=self.seed,
            ),
        )

    @cached_property
    def retrained(self):
        """MLPs from new starts, each on its own random 80% of the training rows."""
        inputs, labels = self.parts["training"]

        def retrain(number):
            seed = 1_000 * (self.seed + 1) + number
            rows = np.random.default_rng(seed).permutation(len(labels))[: len(labels) * 4 // 5]
            return ifonly.fit(
                take(inputs, rows),
                labels[rows],
                inference="mlp",
                hidden=self.plan.hidden,
                seed=seed,
            )

        return [
            self.steps.explainer(f"{self}-retrained-{number}", lambda n=number: retrain(n))
            for number in range(self.plan.retrainings)
        ]


def _digits(name):
    table = ifonly.datasets.load(name)
    return table.iloc[:, :-1].to_numpy().reshape(-1, 28, 28), table["digit"].to_numpy()
