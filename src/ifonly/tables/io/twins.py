"""Columns that share a name, as after a join."""

import logging
from collections.abc import Collection, Sequence
from itertools import count

from ifonly.tables.cells import loosely

_logger = logging.getLogger("ifonly")


def twins_in(names: Sequence[str]) -> dict[int, int]:
    """For the position of each repeated name, the position where it first stands."""
    first: dict[str, int] = {}
    return {at: twin for at, name in enumerate(names) if (twin := first.setdefault(name, at)) < at}


def told_apart(
    source: object, names: Sequence[str], unequal: Collection[int], needed: Collection[str]
) -> dict[int, str]:
    """The columns to keep, by position. A twin that differs is named as pandas does: age.1."""
    kept, taken = dict(enumerate(names)), set(names)
    for at in twins_in(names):
        kept[at] = next(n for k in count(1) if (n := f"{names[at]}.{k}") not in taken)
        taken.add(kept[at])
        if at in unequal:
            _logger.warning(
                f"The header of {source} names {names[at]!r} twice, over different cells, so the "
                f"later one is called {kept[at]!r}."
            )
        elif loosely(kept[at]) not in needed:  # in a few cases, twins may be equal by chance
            del kept[at]
    return kept
