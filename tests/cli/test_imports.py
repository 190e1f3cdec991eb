"""What a command imports, which is most of the time that a small one takes."""

import subprocess
import sys

import joblib
from own_models import LOANS, encoded
from sklearn.ensemble import RandomForestClassifier

SCRIPT = """
import sys
from ifonly.cli.commands import app

for line in sys.argv[1:]:
    assert not app(line.split(), standalone_mode=False), line
    heavy = {"jax", "matplotlib", *["pandas", "numba"] * ("--help" in line)}
    assert not heavy & set(sys.modules), (line, heavy & set(sys.modules))
"""


def test_help_and_the_commands_for_trees_import_neither_jax_nor_matplotlib(tmp_path):
    LOANS.to_parquet(tmp_path / "loans.parquet")
    LOANS[:5].to_parquet(tmp_path / "few.parquet")
    joblib.dump(
        encoded(RandomForestClassifier(5, max_depth=4, random_state=0)), tmp_path / "model.joblib"
    )
    asking = "trees few.parquet --desired approved --confidence 0.5"
    lines = [
        "--help",
        "explain --help",
        "fit loans.parquet --target decision --model model.joblib --draws 8 -o trees",
        "rules trees",
        "predict trees few.parquet",
        f"explain {asking} -o report.html",
        f"explain {asking} -o out/",
        f"audit {asking}",
    ]
    command = [sys.executable, "-c", SCRIPT, *lines]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "answered" in result.stdout
