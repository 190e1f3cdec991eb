"""A file of cases, explained a part at a time."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly.disk import PathLike
from ifonly.explainer import Explainer
from ifonly.report import export, text
from ifonly.tables.files import read_parts
from ifonly.tables.frames import Table, with_distinct_names
from ifonly.verify.request import read_time_limit

_MOST_ROWS, _MOST_CELLS = 4_096, 1_000_000


class Part(NamedTuple):
    start: int  # the position of its first case in the file
    table: Table


class Answered(NamedTuple):
    frame: pd.DataFrame
    tally: Counter[str]
    run: dict[str, Any]


def part_size(explainer: Explainer) -> int:
    return min(_MOST_ROWS, _MOST_CELLS // len(explainer._model.schema.input_names))


def parts_of(explainer: Explainer, path: PathLike, size: int) -> Iterator[Part]:
    start, model = 0, explainer._model
    for frame in read_parts(path, model.needs, size):
        table = Table(frame, str(path), origin="file", source_rows=start + np.arange(len(frame)))
        yield Part(start, model.schema.check(with_distinct_names(table)))
        start += len(frame)


def explain_part(explainer: Explainer, part: Part, request: dict[str, Any]) -> Answered:
    result = explainer.explain(part.table, **request)
    frame = result._joined()
    frame["ifonly_row"] += part.start
    return Answered(frame, text.tally(result._summary), result._backdrop.run)


def explain_to_file(
    explainer: Explainer, path: PathLike, output: PathLike, request: dict[str, Any]
) -> Counter[str]:
    """As `explain` and then `save`, but in memory that does not grow with the file."""
    limit, tally = request["time_limit"], Counter[str]()
    deadline = monotonic() + read_time_limit(limit)

    def answers() -> Iterator[Answered]:
        for part in parts_of(explainer, path, part_size(explainer)):
            left = None if limit is None else max(0.0, deadline - monotonic())
            answered = explain_part(explainer, part, request | {"time_limit": left})
            tally.update(answered.tally)
            yield answered

    first = next(rest := answers())
    run = first.run | {"options": first.run["options"] | {"time_limit": limit}}
    export.write((each.frame for each in chain([first], rest)), output, run)
    return tally
