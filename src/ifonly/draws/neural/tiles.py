"""JAX functions of rows, run on tiles of one size.

Nothing compiles twice, and a row's result does not depend on how many rows are with it, which
it would through rounding if matrix products came in any shape.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ifonly._util.forks import require_jax

TILE = 64


def in_tiles(function: Callable[..., Any], *by_row: Any) -> Any:
    """Call `function` on TILE rows at a time. Arguments and results have rows on the first axis."""
    require_jax()
    leaves, structure = jax.tree.flatten(by_row)
    tiles = []
    for start in range(0, max(len(leaves[0]), 1), TILE):
        tile = [_padded(leaf[start : start + TILE]) for leaf in leaves]
        # By default a GPU multiplies in fewer bits, and its answers might not hold on a CPU.
        with jax.default_matmul_precision("highest"):
            tiles.append(function(*jax.tree.unflatten(structure, tile)))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(leaves[0])], *tiles)


def _padded(rows: np.ndarray) -> np.ndarray:
    tile = np.zeros((TILE, *rows.shape[1:]), np.float32 if rows.dtype.kind == "f" else rows.dtype)
    tile[: len(rows)] = rows
    return tile
