"""A model file's arrays, checked before a compiled loop, which checks no index, can read them."""

from collections.abc import Mapping, Sequence

import numpy as np

from ifonly._util.disk import PathLike
from ifonly.errors import InputError
from ifonly.plausibility.sample import Sample
from ifonly.tables.schema import Schema
from ifonly.tables.target import ClassTarget, Target

# Over the refits, their reserve and the copy, by the last part of the arrays' names.
MOST = {"roots": ("trees", 20_000_000), "nodes": ("tree nodes", 100_000_000)}


def check_sizes(path: PathLike, shapes: Mapping[str, Sequence[int]]) -> None:
    for ending, (what, most) in MOST.items():
        count = sum(shape[0] for name, shape in shapes.items() if name.endswith(f".{ending}"))
        if count > most:
            raise InputError(
                f"The model for {path} has {count:,} {what}, and the limit for a file is {most:,}; "
                "fit it with fewer draws, or a smaller model."
            )


def check_arrays(tensors: Mapping[str, np.ndarray], schema: Schema) -> None:
    """Raises `ValueError`. `ensembles.restored` checks the trees' indices."""
    for name, array in tensors.items():
        owner, _, ending = name.rpartition(".")
        if ending == "codes" and not _are_codes(array, schema):
            raise ValueError(f"{name} does not fit the columns")
        if ending == "roots" and not _are_apart(array, tensors[f"{owner}.nodes"]):
            raise ValueError("trees share their nodes")


def checked_sample(sample: Sample, target: Target) -> Sample:
    codes, outcomes, reference = sample
    if isinstance(target, ClassTarget):
        known = outcomes.shape == (len(codes),) and np.isin(outcomes, range(target.width)).all()
    else:
        known = outcomes.shape == (len(codes), target.width) and np.isfinite(outcomes).all()
    is_mask = reference.dtype == bool and reference.shape == (len(codes),)
    if not (known and is_mask and 0 < reference.sum() < len(codes)):
        raise ValueError("the kept rows do not fit together")
    return sample


def _are_codes(codes: np.ndarray, schema: Schema) -> bool:
    if codes.dtype != float or codes.shape[1:] != (len(schema.columns),) or not len(codes):
        return False
    return not np.isinf(codes).any() and all(
        numeric or np.isin(cells[~np.isnan(cells)], range(column.width)).all()
        for cells, column, numeric in zip(codes.T, schema.columns, schema.numeric, strict=True)
    )


def _are_apart(roots: np.ndarray, nodes: np.ndarray) -> bool:
    """Each tree ends before the next starts, so scoring a row visits no node twice."""
    starts = np.sort(roots[roots >= 0])
    if not len(starts):
        return True
    last = np.maximum(np.maximum.reduceat(nodes[:, 1:], starts).max(axis=1), starts)
    return bool((last[:-1] < starts[1:]).all())
