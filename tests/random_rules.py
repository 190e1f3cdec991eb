"""Random rules for the made-up loans."""

import numpy as np
from tables_for_tests import EDUCATION

NUMBERS = {"income": 2, "debt": 0, "months": 0, "rate": 1, "savings": 0}  # and their decimals
ORDERS = {"education": EDUCATION, "owner": [False, True]}
COLUMNS = [*NUMBERS, *ORDERS, "branch"]


def random_rules(random, table):
    def sometimes(**choices):
        return {key: value for key, value in choices.items() if random.random() < 0.25}

    def direction():
        return random.choice(["up", "down"])

    columns = {}
    for name, decimals in NUMBERS.items():
        low, high = np.sort(random.choice(table[name].dropna().astype(float), 2)).round(decimals)
        columns[name] = sometimes(
            min=low - 0.001,
            max=high,
            max_change=["30%", 7, 2.5][random.integers(3)],
            direction=direction(),
            step=[1, 3, 0.3, 0.05][random.integers(4 if decimals else 2)],
            cost=random.uniform(0.2, 3),
            allowed=[low, high, round(high + 10, 2)],
        )
    columns["education"] = sometimes(direction=direction(), max_change=1, allowed=EDUCATION[1:3])
    columns["owner"] = sometimes(direction=direction(), cost=0.1)
    columns["branch"] = sometimes(allowed=["012", "120"], cost=0.3)
    if random.random() < 0.3:
        columns["branch"] |= {"order": ["120", "007", "012"], "direction": direction()}
    chosen = list(random.choice(COLUMNS, random.integers(1, 6), replace=False))
    limit = sometimes(max_columns=random.integers(1, 4))
    return {random.choice(["fixed", "vary"]): chosen, "columns": columns, **limit}
