"""Compiled loops on disk."""

import subprocess
import sys

HEAD = "from ifonly._util.compiled import compiled, subroutine\n"
RUN = "from loops.outer import outer; print(outer(), len(outer.stats.cache_hits))"


def test_editing_a_loop_recompiles_its_callers_in_other_files(tmp_path):
    def result_and_cache_hits():
        command = [sys.executable, "-B", "-c", RUN]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (package := tmp_path / "loops").mkdir()
    (package / "__init__.py").touch()
    (package / "inner.py").write_text(f"{HEAD}@subroutine\ndef inner(): return 1")
    (package / "outer.py").write_text(
        f"{HEAD}from loops.inner import inner\n@compiled\ndef outer(): return inner()"
    )
    assert result_and_cache_hits() == ["1", "0"]
    assert result_and_cache_hits() == ["1", "1"]
    (package / "inner.py").write_text(f"{HEAD}@subroutine\ndef inner(): return 2")
    assert result_and_cache_hits() == ["2", "0"]
