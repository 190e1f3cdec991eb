"""Rows as the papers' vectors: numbers min-max scaled in training, categories one-hot."""

import numpy as np
import pandas as pd


class Vectors:
    def __init__(self, training):
        self.images = isinstance(training, np.ndarray)
        if self.images:
            self.low, self.range = 0, 255
            return
        self.levels = {
            name: list(cells.cat.categories) if cells.dtype == "category" else sorted(set(cells))
            for name, cells in training.select_dtypes(exclude="number").items()
        }
        self.names = list(training)
        raw = self.unscaled(training)
        self.low = raw.min(axis=0)
        self.range = np.where(np.ptp(raw, axis=0) > 0, np.ptp(raw, axis=0), 1)

    def __call__(self, rows):
        return (self.unscaled(rows) - self.low) / self.range

    def unscaled(self, rows):
        """In the order in which `ifonly.from_draws` hands them to a network."""
        if self.images:
            if isinstance(rows, pd.DataFrame):
                rows = rows.filter(regex="^pixel_")
            return np.asarray(rows, float).reshape(-1, 28 * 28)
        return np.hstack(
            [
                rows[[name]].to_numpy(object) == np.array(self.levels[name], object)
                if name in self.levels
                else rows[[name]].to_numpy(float)
                for name in self.names
            ]
        ).astype(float)

    def as_rows(self, vectors):
        """The way back, for vectors of real categories."""
        raw = vectors * self.range + self.low
        if self.images:
            return raw.reshape(-1, 28, 28)
        columns, start = {}, 0
        for name in self.names:
            if name in self.levels:
                levels = np.array(self.levels[name], object)
                columns[name] = levels[raw[:, start : start + len(levels)].argmax(axis=1)]
            else:
                columns[name] = raw[:, start]
            start += len(self.levels.get(name, [None]))
        return pd.DataFrame(columns)
