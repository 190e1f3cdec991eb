"""ReLax's VanillaCF, with its defaults. Whole-number columns are rounded afterwards."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import relax
from network import check_same, layers_of, probabilities
from relax.explain import prepare_cf_module
from relax.methods import VanillaCF


def prepare(_, model, train, outcome, __):
    numbers = list(train.select_dtypes("number"))
    categories = [name for name in train if name not in numbers]
    columns = {"continous_cols": numbers, "discret_cols": categories}
    data = relax.DataModule.from_config(columns, train[numbers + categories].assign(y=outcome))
    layers, module = layers_of(model, train), prepare_cf_module(VanillaCF(), data)

    def predict(vectors):
        return probabilities(layers, vectors, jnp)

    check_same(predict(data.xs)[:, 1], model, train)
    # Its own `generate_cf_explanations` does this, but compiles again on every call.
    search = jax.jit(jax.vmap(lambda case: module.generate_cf(case, pred_fn=predict)))
    whole = dict.fromkeys(train.select_dtypes("integer"), 0)

    def answer(cases, _):
        vectors = data.transform(cases[numbers + categories].assign(y=0))
        columns = data.inverse_transform(np.asarray(search(vectors)))
        rows = pd.DataFrame({name: np.ravel(cells) for name, cells in columns.items()})
        return rows.astype(dict.fromkeys(numbers, float)).round(whole)

    return answer
