"""Where the public data sets' files come from, and fetching them once."""

import os
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import pooch

from ifonly._util.disk import cache_folder, replacing, user_cache
from ifonly.errors import IfonlyError, InputError


class Source(NamedTuple):
    sha256: str
    url: str | None  # None where the publisher offers no direct download of this file
    member: str | None = None  # inside a zip archive


_UCI = "https://archive.ics.uci.edu/static/public"
_OPENML = "https://openml.org/data/v1/download"
_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist"
SOURCES = {
    "german_credit/credit-g.arff": Source(
        "768be84ef749110d5fcac109a6541f2df190e8c6987e1dc432c0a4f29d0642f5",
        f"{_OPENML}/31/credit-g.arff",
    ),
    "pima_diabetes/diabetes.arff": Source(
        "4eddd5b2b64679e8888348e306520a393d6a28e1ddc9643cfb76fc5d912d6d40",
        f"{_OPENML}/37/diabetes.arff",
    ),
    "spambase/spambase.arff": Source(
        "f0f6ccd8e8c6b1feeb09c0565ac691d7906cca5373959981512b9934ab4112a6",
        f"{_OPENML}/44/spambase.arff",
    ),
    "wdbc/wdbc.data": Source(
        "d606af411f3e5be8a317a5a8b652b425aaf0ff38ca683d5327ffff94c3695f4a",
        f"{_UCI}/17/breast+cancer+wisconsin+diagnostic.zip",
        "wdbc.data",
    ),
    "adult/adult.data": Source(
        "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
        f"{_UCI}/2/adult.zip",
        "adult.data",
    ),
    "adult/adult.test": Source(
        "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
        f"{_UCI}/2/adult.zip",
        "adult.test",
    ),
    "online_news/OnlineNewsPopularity.csv": Source(
        "b66d9088632308cc27fa35af847650d174a5a50503987c4e511de94a99d1c218",
        f"{_UCI}/332/online+news+popularity.zip",
        "OnlineNewsPopularity/OnlineNewsPopularity.csv",
    ),
    "online_news/OnlineNewsPopularity_sample20.csv.gz": Source(
        "34ef6721ab2ee4956f7e7195df9feea55dee6c9a4f1452478bc7d65a142fa13d", None
    ),
    "ktas_triage/ktas.csv": Source(
        "0e2c088e358fd4cdfd0dcc2fd4c2f085aa303856e3a6df8ceb44a69cef8ed2de", None
    ),
    "mnist/train-images-idx3-ubyte.gz": Source(
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        f"{_MNIST}/train-images-idx3-ubyte.gz",
    ),
    "mnist/train-labels-idx1-ubyte.gz": Source(
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        f"{_MNIST}/train-labels-idx1-ubyte.gz",
    ),
    "mnist/t10k-images-idx3-ubyte.gz": Source(
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        f"{_MNIST}/t10k-images-idx3-ubyte.gz",
    ),
    "mnist/t10k-labels-idx1-ubyte.gz": Source(
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        f"{_MNIST}/t10k-labels-idx1-ubyte.gz",
    ),
}


def fetch(name: str, *alternatives: str) -> Path:
    """The first of these files that is on disk, or else `name`, downloaded."""
    given, cache = os.environ.get("IFONLY_DATA"), user_cache()
    for folder in filter(None, [given and os.path.expanduser(given), cache and cache / "data"]):
        for candidate in (name, *alternatives):
            file = Path(str(folder), candidate)
            if file.is_file():
                if pooch.file_hash(file) != SOURCES[candidate].sha256:
                    raise InputError(f"{file} fails its checksum; replace or delete it.")
                return file
    return _download(name)


def _download(name: str) -> Path:
    (sha256, url, member), file = SOURCES[name], cache_folder() / "data" / name
    remedy = f"put it at {name} in a folder, and set IFONLY_DATA to that folder."
    if url is None:
        raise IfonlyError(f"{file.name} has no direct download; {remedy}")
    pooch.get_logger().setLevel("WARNING")  # its notes are for programmers
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as temporary:
        try:
            unzip = member and pooch.Unzip([member])
            fetched = pooch.retrieve(url, None, "download", temporary.parent, unzip)
            Path(fetched[0] if member else fetched).replace(temporary)
        except (OSError, BadZipFile, LookupError) as error:
            raise IfonlyError(f"Cannot download {url} ({error}); {remedy}") from error
        if pooch.file_hash(temporary) != sha256:  # pooch would check an archive, not its member
            raise IfonlyError(f"The file from {url} fails its checksum; {remedy}")
    return file
