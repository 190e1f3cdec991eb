"""Run by CI while it installs the rest, so that the tests find the compiled search on disk."""

from sklearn.linear_model import LogisticRegression
from tables_for_tests import uniform

import ifonly

table = uniform(x=(0, 1), z=(0, 1))
good = (table["x"] > table["z"]).to_numpy()
ifonly.fit(table, good, model=LogisticRegression().fit(table, good), draws=16).explain(
    table.head(2)
)
