import os
from pathlib import Path

import pytest
from tables_for_tests import loans

import ifonly

QUICK = {"hidden": (16,), "draws": 64}


def refusal(call, *arguments, **options):
    """The one-line message with which a call is refused."""
    with pytest.raises(ifonly.IfonlyError) as caught:
        call(*arguments, **options)
    assert isinstance(caught.value, ValueError)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def shared_data(monkeypatch):
    """The folder of real data sets. Without it tests skip, except in CI."""
    folder = Path(os.environ.get("IFONLY_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        if os.environ.get("IFONLY_REQUIRE_DATA"):
            pytest.fail(f"{folder} is missing")
        pytest.skip("needs the real data sets; set IFONLY_DATA")
    monkeypatch.setenv("IFONLY_DATA", str(folder))
    return folder


@pytest.fixture(scope="session")
def loan_table():
    return loans()


@pytest.fixture(scope="session")
def lender(loan_table):
    return ifonly.fit(loan_table, "decision", **QUICK)


@pytest.fixture(scope="session")
def refused(lender, loan_table):
    return loan_table[lender.predict(loan_table)["prediction"] == "refused"].head(30)
