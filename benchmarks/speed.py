"""The search against the machine: its arithmetic rate, its use of two cores, and wide tables."""

import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import median

import jax
import numpy as np
import pandas as pd
from common import add_row, fitted, split, start_table, timed

import ifonly
from ifonly.explainer import fitted_of

CORES = sorted(os.sched_getaffinity(0))


def warm(function, runs=3):
    function()
    return median(timed(function)[1] for _ in range(runs))


def on_cores(count, function):
    """In a new process, as JAX counts the cores when it starts."""

    os.sched_setaffinity(0, CORES[:count])
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        result = pool.submit(function).result()
    os.sched_setaffinity(0, CORES)
    return result


def rates():
    """GFLOPS of a large product, and of the steering draws' values and gradients."""
    square = np.random.default_rng(0).random((2_048, 2_048), np.float32)
    stack = fitted_of(fitted("german_credit", 0, 0)).draws.stack
    widths, rows = np.array(stack.widths), 1_024
    inputs, seeds = square[:rows, : widths[0]], np.ones((rows, 1, stack.steering, 2))
    # Two operations for each weight, once forward and once back. Padding is not counted.
    work = 4 * rows * stack.steering * (widths[:-1] @ widths[1:])
    product = jax.jit(lambda matrix: matrix @ matrix)
    return (
        2e-9
        * len(square) ** 3
        / min(warm(lambda: square @ square, 5), warm(lambda: np.asarray(product(square)), 5)),
        1e-9 * work / warm(lambda: stack.gradients(inputs, seeds), 15),
    )


def fitting_and_searching():
    train, _, target = split("german_credit", 0)
    explainer, cold = timed(lambda: ifonly.fit(train, target))
    cases = ifonly.datasets.load("german_credit")
    return cold, timed(lambda: ifonly.fit(train, target))[1], warm(lambda: explainer.explain(cases))


def wide(columns, categories):
    """The encoded width, seconds to fit, and to explain 200 cases, and the share answered."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(3_000, columns)).round(2)).add_prefix("x")
    score = table.iloc[:, :5].sum(axis=1)
    if categories:
        codes = np.arange(len(table)) % categories
        table["kind"], score = pd.Categorical(codes), score + np.sin(codes)
    labels = (score + random.logistic(size=len(table)) > 0).to_numpy()
    explainer, fitting = timed(lambda: ifonly.fit(table, labels, inference="sgmcmc"))
    explainer.explain(table[:200])
    result, searching = timed(lambda: explainer.explain(table[:200]))
    return columns + categories, fitting, searching, (result.summary["status"] == "found").mean()


def arithmetic():
    product, loop = on_cores(1, rates)
    start_table("arithmetic", "One core", "GFLOPS", "Share")
    add_row("A float32 product of 2,048 x 2,048", round(product), "")
    add_row("The search's inner loop", round(loop), f"{loop / product:.0%}")


def cores():
    start_table("cores", "German credit", "One core, s", "Two cores, s", "Speed-up")
    titles = "Fitting, with compiling", "Fitting again", "1,000 searches"
    times = [on_cores(count, fitting_and_searching) for count in (1, 2)]
    for title, one, two in zip(titles, *times, strict=True):
        add_row(title, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}")


def width():
    start_table("width", "Table", "Width", "Fitting, s", "200 searches, s", "Answered")
    for columns, categories in ((50, 0), (500, 0), (10, 100), (10, 1_000)):
        inputs, fitting, searching, found = wide(columns, categories)
        title = f"{columns} numbers" + f", {categories:,} categories" * bool(categories)
        add_row(title, f"{inputs:,}", round(fitting), f"{searching:.1f}", f"{found:.0%}")


def training_rows():
    """With a network that takes no time, so that all else shows."""
    start_table("training-rows", "Training rows", "Ten searches, ms")
    for rows in (1_000, 1_000_000):
        table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 8)).round(2))
        explainer = ifonly.from_draws(
            table,
            (table.sum(axis=1) > 0).to_numpy(),
            network=lambda bias, inputs: inputs.sum(axis=1) + bias,
            parameters=np.random.default_rng(0).normal(0, 0.3, 192),
        )
        add_row(f"{rows:,}", round(1e3 * warm(partial(explainer.explain, table[:10]), 9)))


if __name__ == "__main__":
    warnings.simplefilter("ignore", ifonly.IfonlyWarning)
    for part in (arithmetic, cores, width, training_rows):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
