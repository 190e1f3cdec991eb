"""What a running service holds, and how it reads the rules and rows of a request."""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd
from fastapi import HTTPException

from ifonly.errors import InputError
from ifonly.model.fitted import Fitted
from ifonly.rules.spec import RuleSet, as_rules
from ifonly.rules.tightening import tightened
from ifonly.server import limits
from ifonly.tables.frames import Table, with_distinct_names


@dataclass(frozen=True)
class Service:
    fitted: Fitted
    cases: Table | None = None  # those that the page offers
    id: str | None = None  # the column that names a case
    desired: Any = None  # what the page starts with

    def rules(self, *layers: dict[str, Any] | None) -> RuleSet | None:
        """Each on top of those before, and all on top of the service's own."""
        rules = self.fitted.rules
        for layer in layers:
            if len(json.dumps(layer, default=str)) > limits.RULES_BYTES:
                raise HTTPException(
                    413, f"The rules are over the limit of {limits.RULES_BYTES:,} bytes."
                )
            if layer and rules and rules.as_dict():
                rules = tightened(rules, as_rules(layer), self.fitted.schema)
            elif layer:
                rules = as_rules(layer)
        return rules

    def table(self, key: str, rows: list[dict[str, Any]]) -> Table:
        if len(rows) > limits.ROWS:
            raise HTTPException(
                413,
                f"{key} has {len(rows):,} rows, and the limit is {limits.ROWS:,}; send fewer at a "
                "time.",
            )
        for number, row in enumerate(rows):
            if differing := row.keys() ^ rows[0].keys():
                raise InputError(
                    f"Rows 0 and {number} of {key} differ in having {min(differing)!r}; give every "
                    "row the same keys, with null for a missing cell."
                )
            for name, cell in row.items():
                if isinstance(cell, list | dict):
                    raise InputError(f"In row {number} of {key}, {name!r} must hold one value.")
        # As objects, so that no cell's type depends on the other rows.
        table = with_distinct_names(Table(pd.DataFrame(rows, dtype=object), key))
        return self.fitted.schema.check(table)
