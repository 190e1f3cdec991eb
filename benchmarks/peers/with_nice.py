"""NICE, for proximity. It gets an MLP as a NumPy function, as a pipeline would slow it down."""

import numpy as np
import pandas as pd
from network import check_same, layers_of, probabilities
from nice import NICE


def prepare(_, model, train, outcome, __):
    levels = {name: sorted(set(train[name])) for name in train.select_dtypes(exclude="number")}
    categories = [train.columns.get_loc(name) for name in levels]

    def coded(frame):
        codes = {name: frame[name].map(values.index) for name, values in levels.items()}
        return frame.assign(**codes).to_numpy(float)

    def decoded(rows):
        frame = pd.DataFrame(rows, columns=train.columns)
        return frame.assign(**{n: np.array(v)[frame[n].astype(int)] for n, v in levels.items()})

    def predict(rows):
        return model.predict_proba(decoded(rows))

    if hasattr(model[-1], "coefs_"):
        predict = on_codes(layers_of(model, train), coded(train), categories)
        check_same(predict(coded(train))[:, 1], model, train)
    explainer = NICE(predict, coded(train), categories, y_train=outcome, optimization="proximity")
    return lambda cases, _: decoded(np.vstack([explainer.explain(c[None]) for c in coded(cases)]))


def on_codes(layers, real, categories):
    numbers = np.delete(np.arange(real.shape[1]), categories)
    low, span = real[:, numbers].min(axis=0), np.ptp(real[:, numbers], axis=0)
    widths = real[:, categories].max(axis=0).astype(int) + 1
    columns, codes = (
        np.repeat(categories, widths).astype(int),
        [c for w in widths for c in range(w)],
    )
    codes = np.array(codes)
    return lambda rows: probabilities(
        layers, np.hstack([(rows[:, numbers] - low) / span, rows[:, columns] == codes])
    )
