"""Commands in unfriendly surroundings."""

import io
import json
import os
import sys
from pathlib import Path

import jax
import pandas as pd
from jax.experimental.compilation_cache import compilation_cache

from ifonly._util.disk import cache_folder
from ifonly.cli.terminal import deliver, running


def test_json_is_utf8_on_any_console(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(sent := io.BytesIO(), "cp1252"))
    with running():
        deliver(pd.DataFrame({"é": ["3 → 4 😀"]}), None, True, "")
    sys.stdout.flush()
    assert json.loads(sent.getvalue().decode("utf-8")) == [{"é": "3 → 4 😀"}]


def test_a_missing_argument_gets_the_usage(run):
    for line in ("fit loans.csv", "predict loans.ifonly"):
        assert "Missing" in run(line, status=2).stderr


def test_a_user_without_a_home(run, monkeypatch, tmp_path):
    for name in ("HOME", "XDG_CACHE_HOME", "JAX_COMPILATION_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    run("predict loans.ifonly loans.csv -o ~out.csv")
    assert len(pd.read_csv(Path("~out.csv").absolute())) == 400
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ
    assert cache_folder().parent == tmp_path


def test_an_emptied_entry_of_compiled_code_is_replaced(tmp_path, monkeypatch, capsys, request):
    def use(folder):
        jax.config.update("jax_compilation_cache_dir", folder)
        compilation_cache.reset_cache()

    def compile_anew():
        with running():
            assert jax.jit(lambda number: number + 1)(1.0) == 2

    request.addfinalizer(lambda old=jax.config.jax_compilation_cache_dir: use(old))
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    use(str(tmp_path))
    compile_anew()
    [entry] = tmp_path.glob("*lambda*")
    entry.write_bytes(b"")
    compile_anew()
    assert entry.stat().st_size
    assert not capsys.readouterr().err
