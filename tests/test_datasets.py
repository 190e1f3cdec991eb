import hashlib
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

import ifonly
from ifonly._util import downloads

ARFF = b"@relation r\n@attribute x real\n@attribute class {a,b}\n@data\n1,a\n2,b\n"
FILE = "pima_diabetes/diabetes.arff"


@pytest.mark.parametrize(
    ("name", "shape", "label", "count"),
    [
        ("german_credit", (1000, 21), "good", 700),
        ("pima", (768, 9), "tested_positive", 268),
        ("spambase", (4601, 58), 1, 1813),
        ("breast_cancer", (569, 31), "malignant", 212),
        ("adult", (32561, 15), ">50K", 7841),
        ("adult_test", (16281, 15), ">50K", 3846),
        ("adult_8", (32561, 9), ">50K", 7841),
        ("online_news", (7923, 59), True, 4163),
        ("ktas", (1267, 16), True, 733),
        ("mnist", (60000, 785), 1, 6742),
        ("mnist_test", (10000, 785), 1, 1135),
    ],
)
@pytest.mark.usefixtures("shared_data")
def test_published_counts(name, shape, label, count):
    table = ifonly.datasets.load(name)
    assert table.shape == shape
    assert (table.iloc[:, -1] == label).sum() == count


@pytest.mark.usefixtures("shared_data")
def test_adult_with_8_features_has_the_published_29_encoded_columns():
    assert ifonly.datasets.load("adult_8").iloc[:, 1:7].nunique().sum() + 2 == 29


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Points Pima at a server on loopback, and returns the folder that it serves."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.delenv("IFONLY_DATA", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()

        def publish(name, member=None):
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            source = downloads.Source(hashlib.sha256(ARFF).hexdigest(), url, member)
            monkeypatch.setitem(downloads.SOURCES, FILE, source)
            return site / name

        yield publish
        server.shutdown()


def test_a_file_is_downloaded_once(publish):
    published = publish("pima.arff")
    published.write_bytes(ARFF)
    assert ifonly.datasets.load("pima")["x"].tolist() == [1, 2]
    published.unlink()
    assert ifonly.datasets.load("pima")["x"].tolist() == [1, 2]


def test_a_member_of_an_archive(publish):
    with zipfile.ZipFile(publish("pima.zip", "inner/pima.arff"), "w") as archive:
        archive.writestr("inner/pima.arff", ARFF)
    assert ifonly.datasets.load("pima")["x"].tolist() == [1, 2]


def test_a_failed_download_keeps_nothing(publish, tmp_path):
    published = publish("pima.arff")
    with pytest.raises(ifonly.IfonlyError, match=r"404.*IFONLY_DATA"):
        ifonly.datasets.load("pima")
    published.write_bytes(ARFF + b"3,a\n")
    with pytest.raises(ifonly.IfonlyError, match="fails its checksum"):
        ifonly.datasets.load("pima")
    assert not list((tmp_path / "cache").rglob("*.arff"))
