"""The pictures of Figures 1 and 2, as rows of pixels."""

import numpy as np
import pandas as pd

from ifonly import methods

MODELS = ("MLP", "Ensemble", "BNN")
# One setting for all the models, as in the paper, which does not say what its own was.
_SNAPSHOTS = (0, 5, 15, 40, 100)
_GRADIENT = methods.Gradient(step=0.03, distance_weight=1.0, iterations=_SNAPSHOTS[-1])
_SALIENCY = methods.Saliency(probability=0.99)
_CHANGES = ((5, 6), (9, 4))


def pictures(run):
    """A line for each picture: `figure`, `row`, `column`, how it is read, and its pixels."""
    lines = []

    def add(figure, row, column, title, image):
        [seen] = run.model(title).predict(image.reshape(1, 28, 28)).itertuples()
        caption = {"read_as": seen.prediction, "probability": seen.probability}
        pixels = {f"pixel_{at}": int(value) for at, value in enumerate(image.ravel())}
        lines.append({"figure": figure, "row": row, "column": column, **caption, **pixels})

    def by_default(image, target):
        return run.vectors.unscaled(run.model("BNN").explain(image, target).to_frame())[0]

    for title in MODELS:
        path = methods.unverified(
            run.model(title), _GRADIENT, _first(run, 3), 6, path=True, all_draws=True
        )
        for step in _SNAPSHOTS:
            add(1, title, f"step {step}", title, run.vectors.unscaled(path)[step])
    add(1, "ifonly's default", "step 0", "BNN", _first(run, 3))
    add(1, "ifonly's default", f"step {_SNAPSHOTS[-1]}", "BNN", by_default(_first(run, 3), 6))
    for digit, target in _CHANGES:
        image, row = _first(run, digit), f"{digit} to {target}"
        add(2, row, "original", "BNN", image)
        for title in MODELS[1:]:
            end = methods.unverified(run.model(title), _SALIENCY, image, target, all_draws=True)
            add(2, row, title, title, run.vectors.unscaled(end)[0])
        add(2, row, "ifonly's default", "BNN", by_default(image, target))
    return pd.DataFrame(lines)


def _first(run, digit):
    images, labels = run.parts["test"]
    return images[np.flatnonzero(labels == digit)[:1]]
