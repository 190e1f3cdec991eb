"""Public data sets as pandas frames, each with its outcome in the last column.

Files are read from the folder in `IFONLY_DATA`. Those that are not there are downloaded once,
checked against their SHA-256 and kept in the user's cache folder.
"""

import gzip
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from ifonly._util.downloads import fetch
from ifonly.errors import require_choice
from ifonly.tables.io.files import read_file

__all__ = ["load", "names"]


def names() -> list[str]:
    """The names that `load` takes.

    Example:
        >>> "pima" in ifonly.datasets.names()
        True
    """
    return list(_LOADERS)


def load(name: str) -> pd.DataFrame:
    """A data set by name. "diabetes" ships with scikit-learn and needs no network.

    Args:
        name: One of `names()`.

    Example:
        >>> ifonly.datasets.load("diabetes").shape
        (442, 11)
    """
    require_choice("The data set", name, _LOADERS)
    return _LOADERS[name]()


def _diabetes() -> pd.DataFrame:
    from sklearn.datasets import load_diabetes

    study = load_diabetes(as_frame=True, scaled=False)
    columns = (
        "age sex bmi blood_pressure total_cholesterol ldl hdl cholesterol_ratio "
        "log_triglycerides glucose"
    )
    frame = study.data.set_axis(columns.split(), axis=1)
    frame = frame.astype(dict.fromkeys(["age", "sex", "total_cholesterol", "glucose"], "int64"))
    slow = study.target <= study.target.median()
    return frame.assign(progression=np.where(slow, "slow", "fast"))


def _spambase() -> pd.DataFrame:
    return read_file(fetch("spambase/spambase.arff")).rename(columns=unquote)


def _breast_cancer() -> pd.DataFrame:
    measures = (
        "radius texture perimeter area smoothness compactness concavity concave_points symmetry "
        "fractal_dimension"
    )
    features = [f"{m}_{kind}" for kind in ("mean", "error", "worst") for m in measures.split()]
    frame = pd.read_csv(fetch("wdbc/wdbc.data"), names=["id", "diagnosis", *features])
    diagnosis = frame["diagnosis"].map({"M": "malignant", "B": "benign"})
    return frame[features].assign(diagnosis=diagnosis)


def _adult(file: str) -> pd.DataFrame:
    columns = (
        "age workclass fnlwgt education education_num marital_status occupation relationship race "
        "sex capital_gain capital_loss hours_per_week native_country income"
    )
    frame = pd.read_csv(
        fetch(file), names=columns.split(), skipinitialspace=True, na_values="?", comment="|"
    )
    return frame.assign(income=frame["income"].str.removesuffix("."))


def _adult_8() -> pd.DataFrame:
    """The columns and merged categories of Mothilal, Sharma and Tan (2020)."""
    merged = {
        "workclass": {
            "Government": "Federal-gov State-gov Local-gov",
            "Self-Employed": "Self-emp-inc Self-emp-not-inc",
            "Other/Unknown": "Without-pay Never-worked",
        },
        "education": {
            "School": "Preschool 1st-4th 5th-6th 7th-8th 9th 10th 11th 12th",
            "Assoc": "Assoc-voc Assoc-acdm",
        },
        "marital_status": {
            "Married": "Married-civ-spouse Married-AF-spouse Married-spouse-absent",
            "Single": "Never-married",
        },
        "occupation": {
            "Blue-Collar": "Craft-repair Farming-fishing Handlers-cleaners Machine-op-inspct "
            "Transport-moving",
            "White-Collar": "Adm-clerical Exec-managerial",
            "Service": "Other-service Priv-house-serv Protective-serv Tech-support",
            "Professional": "Prof-specialty",
            "Other/Unknown": "Armed-Forces",
        },
        "race": {"Other": "Black Asian-Pac-Islander Amer-Indian-Eskimo"},
    }
    frame = _adult("adult/adult.data")[["age", *merged, "sex", "hours_per_week", "income"]]
    renamed = {
        column: {old: new for new, olds in groups.items() for old in olds.split()}
        for column, groups in merged.items()
    }
    return frame.replace(renamed).fillna("Other/Unknown")


def _online_news() -> pd.DataFrame:
    file = fetch(
        "online_news/OnlineNewsPopularity.csv", "online_news/OnlineNewsPopularity_sample20.csv.gz"
    )
    frame = pd.read_csv(file, skipinitialspace=True)
    popular = frame["shares"] >= 1400
    return frame.drop(columns=["url", "timedelta", "shares"]).assign(popular=popular)


def _ktas() -> pd.DataFrame:
    frame = pd.read_csv(
        fetch("ktas_triage/ktas.csv"), sep=";", encoding="cp1254", na_values=["??", "#BOŞ!"]
    )
    # Later columns were recorded after triage, and give its outcome away.
    at_triage = frame.loc[:, :"Saturation"].drop(columns="Chief_complain")
    coded = at_triage.astype({"Arrival mode": "category"})
    return coded.assign(emergency=frame["KTAS_expert"] <= 3)


def _mnist(part: str) -> pd.DataFrame:
    def content(file: Path, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header)

    pixels = content(fetch(f"mnist/{part}-images-idx3-ubyte.gz"), 16).reshape(-1, 28 * 28)
    frame = pd.DataFrame(pixels, columns=[f"pixel_{n}" for n in range(28 * 28)], copy=True)
    return frame.assign(digit=content(fetch(f"mnist/{part}-labels-idx1-ubyte.gz"), 8))


_LOADERS: dict[str, Callable[[], pd.DataFrame]] = {
    "diabetes": _diabetes,
    "german_credit": lambda: read_file(fetch("german_credit/credit-g.arff")),
    "pima": lambda: read_file(fetch("pima_diabetes/diabetes.arff")),
    "spambase": _spambase,
    "breast_cancer": _breast_cancer,
    "adult": lambda: _adult("adult/adult.data"),
    "adult_test": lambda: _adult("adult/adult.test"),
    "adult_8": _adult_8,
    "online_news": _online_news,
    "ktas": _ktas,
    "mnist": lambda: _mnist("train"),
    "mnist_test": lambda: _mnist("t10k"),
}
