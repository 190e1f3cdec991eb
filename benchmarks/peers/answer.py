"""DiCE's and NICE's answers for one setting. Runs in the peers' own environment, without ifonly."""

import json
import pickle
import signal
import sys
import warnings
from functools import partial
from pathlib import Path

import dice_ml
import numpy as np
import pandas as pd
import torch
from nice import NICE

# Processor time for one case. Under narrow ranges DiCE's genetic search may never end.
SECONDS = 15


class OutOfTime(BaseException):
    """Not an `Exception`, which a peer might catch."""


def as_torch(pipeline, train, encoded_names):
    """The very same MLP, on DiCE's encoding: numbers min-max scaled, categories one-hot."""
    encoder, mlp = pipeline[0], pipeline[-1]
    names = [name.split("__", 1)[1] for name in encoder.get_feature_names_out()]
    scaler = encoder.named_transformers_["standardscaler"]
    scale, shift = np.ones(len(names)), np.zeros(len(names))
    numbers = train[list(scaler.feature_names_in_)]
    scale[: numbers.shape[1]] = (numbers.max() - numbers.min()) / scaler.scale_
    shift[: numbers.shape[1]] = (numbers.min() - scaler.mean_) / scaler.scale_
    first = (scale[:, None] * mlp.coefs_[0])[[names.index(name) for name in encoded_names]]
    weights, biases = (
        [first, *mlp.coefs_[1:]],
        [mlp.intercepts_[0] + shift @ mlp.coefs_[0], *mlp.intercepts_[1:]],
    )
    layers = []
    for weight, bias in zip(weights, biases, strict=True):
        linear = torch.nn.Linear(*weight.shape)
        linear.weight.data, linear.bias.data = (
            torch.tensor(weight.T).float(),
            torch.tensor(bias).float(),
        )
        layers += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1], torch.nn.Sigmoid())


def dice(method, model, train, outcome):
    numbers = list(train.select_dtypes("number"))
    data = dice_ml.Data(
        dataframe=train.assign(y=outcome), continuous_features=numbers, outcome_name="y"
    )
    wrapped = dice_ml.Model(model=model, backend="sklearn")
    if method == "gradient":
        encoded = data.get_ohe_min_max_normalized_data(train.head(20))
        network = as_torch(model, train, list(encoded))
        theirs = network(torch.tensor(encoded.to_numpy(float)).float()).detach().numpy()[:, 0]
        np.testing.assert_allclose(theirs, model.predict_proba(train.head(20))[:, 1], atol=1e-4)
        wrapped = dice_ml.Model(model=network, backend="PYT", func="ohe-min-max")

    def answer(case, ranges):
        explainer = dice_ml.Dice(data, wrapped, method=method)  # it keeps state between calls
        options = {"random_seed": 0} if method == "random" else {}
        if ranges is not None:
            # The gradient method needs a range even for the numbers that are fixed.
            whole = {name: [train[name].min(), train[name].max()] for name in numbers}
            options |= {
                "features_to_vary": list(ranges),
                "permitted_range": whole | ranges if method == "gradient" else ranges,
            }
        [found] = explainer.generate_counterfactuals(
            case, 1, desired_class=1, **options
        ).cf_examples_list
        rows = (
            found.final_cfs_df if found.final_cfs_df_sparse is None else found.final_cfs_df_sparse
        )
        return rows[list(train)].iloc[0].tolist()

    return answer


def nice(model, train, outcome):
    levels = {name: sorted(set(train[name])) for name in train.select_dtypes(exclude="number")}

    def coded(frame):
        return frame.assign(
            **{n: frame[n].map(values.index) for n, values in levels.items()}
        ).to_numpy(float)

    def decoded(rows):
        frame = pd.DataFrame(rows, columns=train.columns)
        return frame.assign(
            **{n: np.array(values)[frame[n].astype(int)] for n, values in levels.items()}
        )

    explainer = NICE(
        lambda rows: model.predict_proba(decoded(rows)),
        coded(train),
        [train.columns.get_loc(name) for name in levels],
        y_train=outcome,
        optimization="proximity",
    )
    return lambda case, _: decoded(explainer.explain(coded(case))).iloc[0].tolist()


PEERS = {f"DiCE {method}": partial(dice, method) for method in ("random", "genetic", "gradient")}
PEERS["NICE"] = nice


def out_of_time(*_):
    raise OutOfTime


def main(peer, folder):
    warnings.simplefilter("ignore")
    # As in pandas 1, for which DiCE was written. Its gradient method fails on booleans.
    pd.get_dummies = partial(pd.get_dummies, dtype=np.uint8)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)
    signal.signal(signal.SIGVTALRM, out_of_time)
    setting = json.loads((folder / "setting.json").read_text())
    train, cases = (pd.DataFrame(setting[key]) for key in ("train", "cases"))
    model = pickle.loads((folder / "model.pickle").read_bytes())
    answer, answers = PEERS[peer](model, train, np.array(setting["outcome"])), []
    for row, ranges in enumerate(setting["ranges"]):
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
            answers.append(answer(cases.iloc[[row]].reset_index(drop=True), ranges))
        except (Exception, OutOfTime) as error:
            answers.append(f"{type(error).__name__}: {error}"[:100])
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    (folder / f"{peer}.json").write_text(json.dumps(answers, default=lambda cell: cell.item()))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
