"""Compiled functions of rows, run on tiles of a few fixed sizes.

Nothing compiles twice, and a row's result does not depend on how many rows are with it, which
it would through rounding if matrix products came in any shape.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

TILE = 64
# Quicker for one case, and for many. Each is used only if it gives the very same bits as TILE.
SMALL, LARGE = 8, 256


class Tiler:
    def __init__(self, *, varied: bool) -> None:
        self._varied = varied
        self._agreement: dict[Any, bool] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """What agrees on one machine may not on another."""
        return partial(Tiler, varied=self._varied), ()

    def run(self, function: Callable[..., Any], shared: tuple[Any, ...], *by_row: Any) -> Any:
        """`function(*shared, *by_row)`, where the first of `by_row` holds a network's inputs."""
        bound = partial(function, *shared)

        def agrees(size: int) -> bool:
            if (function, size) not in self._agreement:
                self._agreement[function, size] = self._varied and _agrees(bound, by_row, size)
            return self._agreement[function, size]

        return _run(bound, by_row, _sizes(len(by_row[0]), agrees))


def in_tiles(function: Callable[..., Any], *by_row: Any) -> Any:
    """Call `function` on TILE rows at a time. Arguments and results have rows on the first axis."""
    return _run(function, by_row, _sizes(len(jax.tree.leaves(by_row)[0]), lambda _: False))


def _sizes(rows: int, agrees: Callable[[int], bool]) -> Iterator[int]:
    while True:
        size = TILE
        if rows > LARGE - TILE and agrees(LARGE):
            size = LARGE
        elif 0 < rows <= 3 * SMALL and agrees(SMALL):
            size = SMALL
        yield size
        if (rows := rows - size) <= 0:
            return


def _run(function: Callable[..., Any], by_row: Any, sizes: Iterable[int]) -> Any:
    leaves, structure = jax.tree.flatten(by_row)
    start, tiles = 0, []
    for size in sizes:
        tile = [_padded(leaf[start : start + size], size) for leaf in leaves]
        # By default a GPU multiplies in fewer bits, and its answers might not hold on a CPU.
        with jax.default_matmul_precision("highest"):
            tiles.append(function(*jax.tree.unflatten(structure, tile)))
        start += size
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(leaves[0])], *tiles)


def _padded(rows: np.ndarray, size: int) -> np.ndarray:
    tile = np.zeros((size, *rows.shape[1:]), np.float32 if rows.dtype.kind == "f" else rows.dtype)
    tile[: len(rows)] = rows
    return tile


def _agrees(function: Callable[..., Any], by_row: Any, size: int) -> bool:
    inputs = np.random.default_rng(0).standard_normal((size, by_row[0].shape[1]))
    probe = inputs, *jax.tree.map(lambda part: part[np.zeros(size, int)], by_row[1:])
    same = jax.tree.map(np.array_equal, _run(function, probe, [size]), in_tiles(function, *probe))
    return all(jax.tree.leaves(same))
