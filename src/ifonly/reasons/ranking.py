"""Effects as the lines that `reasons` gives."""

import numpy as np
import pandas as pd

from ifonly.reasons.effects import Attribution, ranks_of
from ifonly.reasons.players import standing_for
from ifonly.report.reasons import reason_in_words
from ifonly.verify.cases import Cases

PRINCIPAL = 4


def ranked(attribution: Attribution, cases: Cases, count: int) -> pd.DataFrame:
    """Only what holds a case back is a reason, unless `count` asks for every column."""
    found, player_of = attribution.effects(cases), attribution.player_of
    cases, ranks = cases.take(found.cases), ranks_of(found.effect)
    wanted = (ranks < count) & ((found.effect > 0) | (count > player_of.max()))
    places, players = np.nonzero(wanted)
    order = np.lexsort((ranks[wanted], places))
    cell = places, players = places[order], players[order]
    at = standing_for(player_of, cases.codes)[cell]
    policy = attribution.verifier.policy
    columns, codes = [policy.columns[each] for each in at], cases.codes[places, at].tolist()
    protected = player_of[[column.protected for column in policy.columns]]
    groups = {
        player: [policy.columns[each] for each in np.flatnonzero(player_of == player)]
        for player in set(players.tolist())
    }
    facts = zip(players.tolist(), columns, codes, found.effect[cell], strict=True)
    values = [c.column.value(v) if v == v else None for c, v in zip(columns, codes, strict=True)]
    return pd.DataFrame(
        {
            "row": cases.rows[places],
            "rank": ranks[cell],
            "column": pd.Series([each.column.name for each in columns], dtype=str),
            "value": pd.Series(values, dtype=object),
            "effect": found.effect[cell],
            "error": found.error[cell],
            "confidence": found.confidence[cell],
            "protected": np.isin(players, protected),
            "text": pd.Series([reason_in_words(groups[p], *rest) for p, *rest in facts], dtype=str),
        }
    )
