"""An earlier ifonly's answers for one setting. That version must come first on the path."""

import json
import pickle
import sys
import warnings
from pathlib import Path

import pandas as pd

import ifonly


def main(folder, model_file):
    warnings.simplefilter("ignore")
    setting = json.loads((folder / "released-setting.json").read_text())
    train, cases = (pd.DataFrame(setting[key]) for key in ("train", "cases"))
    model = pickle.loads((folder / "model.pickle").read_bytes())
    if not model_file.exists():
        ifonly.fit(train, setting["outcome"], model=model).save(model_file)
    explainer, answers = ifonly.load(model_file, model=model), []
    for options in setting["questions"]:
        rows = explainer.explain(cases, 1, rules=setting["rules"], **options).counterfactuals
        answers.append(list(zip(rows.index.tolist(), rows.to_numpy().tolist(), strict=True)))
    (folder / "released.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
