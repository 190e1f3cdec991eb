"""Tables with formulas planted among correlated columns."""

import numpy as np
import pandas as pd

SHAPES = [
    lambda a, b, c: a + b,
    lambda a, b, c: a - b,
    lambda a, b, c: a * b,
    lambda a, b, c: 100 * a / b,
    lambda a, b, c: a / (b / 100) ** 2,
    lambda a, b, c: a + b - c,
]


def planted_table(seed, columns, rows=600):
    """And the set of columns in each formula. Each is computed before its inputs are rounded."""
    random = np.random.default_rng(seed)
    count = columns // 5
    common = random.normal(size=(rows, 1))
    sources = np.exp(0.3 * (common + random.normal(size=(rows, columns - count))))
    sources *= random.choice([30, 100, 500], columns - count)
    decimals = random.integers(0, 3, columns)
    sources = np.where(decimals[count:] == 0, sources.round(), sources)
    table, truth = {f"x{at}": cells for at, cells in enumerate(sources.T)}, set()
    for at in range(count):
        shape = random.integers(len(SHAPES))
        table[f"y{at}"] = SHAPES[shape](*sources.T[3 * at : 3 * at + 3])
        inputs = range(3 * at, 3 * at + 2 + (shape == len(SHAPES) - 1))
        truth.add(frozenset([f"y{at}", *(f"x{n}" for n in inputs)]))
    frame = pd.DataFrame(table).round(dict(zip(table, np.roll(decimals, -count), strict=True)))
    frame = frame.mask(random.random(frame.shape) < 0.005)
    return frame.iloc[:, random.permutation(columns)], truth
