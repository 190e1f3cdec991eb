"""DiCE, with its defaults and one answer for a case."""

from functools import partial

import dice_ml
import numpy as np
import pandas as pd
from network import check_same, layers_of


def as_torch(pipeline, train, data):
    import torch

    torch.set_num_threads(1)  # its matrices are too small for more
    torch.manual_seed(0)
    encoded, layers = data.get_ohe_min_max_normalized_data(train.head(20)), []
    for weights, biases in layers_of(pipeline, train, list(encoded)):
        linear = torch.nn.Linear(*weights.shape)
        linear.weight.data = torch.tensor(weights.T).float()
        linear.bias.data = torch.tensor(biases).float()
        layers += [linear, torch.nn.ReLU()]
    network = torch.nn.Sequential(*layers[:-1], torch.nn.Sigmoid())
    theirs = network(torch.tensor(encoded.to_numpy(float)).float()).detach().numpy()
    check_same(theirs[:, 0], pipeline, train.head(20))
    return dice_ml.Model(model=network, backend="PYT", func="ohe-min-max")


def prepare(method, model, train, outcome, _):
    # As in pandas 1, for which DiCE was written. Its gradient method fails on booleans.
    pd.get_dummies = partial(pd.get_dummies, dtype=np.uint8)
    numbers = list(train.select_dtypes("number"))
    data = dice_ml.Data(
        dataframe=train.assign(y=outcome), continuous_features=numbers, outcome_name="y"
    )
    wrapped = dice_ml.Model(model=model, backend="sklearn")
    if method == "gradient":
        wrapped = as_torch(model, train, data)
    without_rules = dice_ml.Dice(data, wrapped, method=method)

    def answer(case, ranges):
        explainer, options = without_rules, {"random_seed": 0} if method == "random" else {}
        if ranges is not None:
            explainer = dice_ml.Dice(data, wrapped, method=method)  # it keeps earlier ranges
            # The gradient method needs a range even for the numbers that are fixed.
            whole = {name: [train[name].min(), train[name].max()] for name in numbers}
            options |= {
                "features_to_vary": list(ranges),
                "permitted_range": whole | ranges if method == "gradient" else ranges,
            }
        [found] = explainer.generate_counterfactuals(
            case, 1, desired_class=1, **options
        ).cf_examples_list
        sparse = found.final_cfs_df_sparse
        return found.final_cfs_df if sparse is None else sparse

    return answer
