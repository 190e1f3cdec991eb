"""The deployed MLP as plain weights, for the peers that need it in a form of their own."""

import numpy as np


def layers_of(pipeline, train, inputs=None):
    """On min-max scaled numbers and one-hot categories, in the order of the names in `inputs`."""
    encoder, mlp = pipeline[0], pipeline[-1]
    names = [name.split("__", 1)[1] for name in encoder.get_feature_names_out()]
    scaler = encoder.named_transformers_["standardscaler"]
    scale, shift = np.ones(len(names)), np.zeros(len(names))
    numbers = train[list(scaler.feature_names_in_)]
    scale[: numbers.shape[1]] = (numbers.max() - numbers.min()) / scaler.scale_
    shift[: numbers.shape[1]] = (numbers.min() - scaler.mean_) / scaler.scale_
    first = (scale[:, None] * mlp.coefs_[0])[[names.index(name) for name in inputs or names]]
    rest = zip(mlp.coefs_[1:], mlp.intercepts_[1:], strict=True)
    return [(first, mlp.intercepts_[0] + shift @ mlp.coefs_[0]), *rest]


def probabilities(layers, vectors, xp=np):
    for weights, biases in layers[:-1]:
        vectors = xp.maximum(vectors @ weights + biases, 0)
    chance = 0.5 + 0.5 * xp.tanh((vectors @ layers[-1][0] + layers[-1][1]) / 2)
    return xp.concatenate([1 - chance, chance], axis=-1)


def check_same(theirs, pipeline, train):
    np.testing.assert_allclose(theirs, pipeline.predict_proba(train)[:, 1], atol=1e-4)
