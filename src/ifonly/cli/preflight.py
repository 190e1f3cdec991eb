"""Checks that refuse at once what would otherwise fail only after a long fit or search."""

from pathlib import Path
from typing import Any

from ifonly.disk import existing_file, writable_file
from ifonly.errors import InputError


def check_output(output: Path, inputs: list[Any]) -> None:
    file = writable_file(output)
    if file.exists() and any(file.samefile(existing_file(name)) for name in inputs if name):
        raise InputError(f"{output} is also an input, and would be lost; choose another name.")


def check_export(output: Path | None, inputs: list[Any], *, report: bool = False) -> None:
    from ifonly.report.export import check_destination

    if output:
        check_destination(output, report=report)
        check_output(output, inputs)


def check_request(
    table: Any, fitting: dict[str, Any], asked: dict[str, Any], by: str | None
) -> Any:
    """The arguments of `explain`, against a table that has yet to be fitted; and that table."""
    import numpy as np

    from ifonly.inference.training import draw_count
    from ifonly.models.stack import steering_count
    from ifonly.rules.policy import bind
    from ifonly.tables.training import open_training_table, read_training_data
    from ifonly.verify import request

    ignore, categorical = (tuple(fitting.get(key, ())) for key in ("ignore", "categorical"))
    table = open_training_table(table, fitting["target"], ignore, categorical)
    if by:
        table.position(by)
    data = read_training_data(table, fitting["target"], fitting.get("task"), ignore, categorical)
    draws = draw_count(fitting.get("inference", "auto"), fitting.get("draws"))
    request.read_confidence(asked["confidence"], draws - steering_count(draws))
    request.read_count(asked["count"])
    request.read_floor(asked["plausible"])
    request.read_norm(asked["norm"])
    request.read_time_limit(asked["time_limit"])
    bind(asked["rules"], data.schema)
    gate = request.read_threshold(asked["threshold"], data.target)
    request.read_goal(asked["desired"], data.target, gate, 0, lambda: np.zeros((0, 2)))
    return table
