"""Run by CI while it installs the rest, so that the tests find the compiled search on disk."""

from sklearn.linear_model import LogisticRegression
from tables_for_tests import uniform

import ifonly

table = uniform(x=(0, 1), z=(0, 1))
good = (table["x"] > table["z"]).to_numpy()
explainer = ifonly.fit(table, good, model=LogisticRegression().fit(table, good), draws=16)
explainer.explain(table.head(2), ranges=True, rules={"require": ["x * z <= 2"]})
explainer.reasons(table.head(2))
