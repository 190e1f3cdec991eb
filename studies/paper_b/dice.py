"""DiCE's own counterfactuals for the paper's network. Runs in DiCE's environment."""

import pickle
import sys
import warnings
from functools import partial
from pathlib import Path

import dice_ml
import numpy as np
import pandas as pd
import torch


def as_torch(weights, order):
    """With the inputs in DiCE's order, and the two logits as one."""
    weights = [torch.tensor(array) for array in weights]
    weights[0] = weights[0][order]
    weights[-2:] = [array[..., 1:] - array[..., :1] for array in weights[-2:]]
    layers = []
    for weight, bias in zip(weights[::2], weights[1::2], strict=True):
        linear = torch.nn.Linear(*weight.shape).requires_grad_(False)
        linear.weight.data, linear.bias.data = weight.T.contiguous(), bias
        layers += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1], torch.nn.Sigmoid())


def main(file):
    warnings.simplefilter("ignore")
    # As in pandas 1, for which DiCE was written. Its gradient method fails on booleans.
    pd.get_dummies = partial(pd.get_dummies, dtype=np.uint8)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)
    given = pickle.loads(file.read_bytes())
    training, levels = pd.DataFrame(given["training"]), given["levels"]
    data = dice_ml.Data(
        dataframe=training.assign(y=given["classes"]),
        continuous_features=[name for name in training if name not in levels],
        outcome_name="y",
    )
    inputs = [
        each
        for name in training
        for each in ([f"{name}_{level}" for level in levels[name]] if name in levels else [name])
    ]
    order = [inputs.index(name) for name in data.get_ohe_min_max_normalized_data(training.head())]
    network = as_torch(given["weights"], order)
    model = dice_ml.Model(model=network, backend="PYT", func="ohe-min-max")
    found = []
    for case in range(given["cases"]):
        try:
            [result] = (
                dice_ml.Dice(data, model, method="gradient")
                .generate_counterfactuals(
                    training.iloc[[case]], 4, algorithm="RandomInitCF", posthoc_sparsity_param=0
                )
                .cf_examples_list
            )
            found.append(result.final_cfs_df.assign(ifonly_row=case))
        except Exception as error:
            print(f"DiCE failed on case {case}: {error!r}", file=sys.stderr)
    file.write_bytes(pickle.dumps(pd.concat(found).to_dict("list")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
