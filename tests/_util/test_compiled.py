"""Compiled loops on disk."""

import subprocess
import sys

HEAD = "from ifonly._util.compiled import compiled\n"
INNER = "from numba.extending import register_jitable\n@register_jitable\ndef inner(): return"
RUN = "from loops.outer import outer; print(outer(), len(outer.stats.cache_hits))"


def test_a_loop_is_compiled_anew_after_an_edit_to_another_file_or_damage(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)  # the damage is done beside the source

    def result_and_cache_hits():
        command = [sys.executable, "-B", "-c", RUN]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (package := tmp_path / "loops").mkdir()
    (package / "__init__.py").touch()
    (package / "inner.py").write_text(f"{INNER} 1")
    (package / "outer.py").write_text(
        f"{HEAD}from loops.inner import inner\n@compiled\ndef outer(): return inner()"
    )
    assert result_and_cache_hits() == ["1", "0"]
    assert result_and_cache_hits() == ["1", "1"]
    (package / "inner.py").write_text(f"{INNER} 2")
    assert result_and_cache_hits() == ["2", "0"]
    for file in package.rglob("*.nb[ic]"):
        file.write_bytes(b"")
    assert result_and_cache_hits() == ["2", "0"]
    assert all(file.stat().st_size for file in package.rglob("*.nb[ic]"))
