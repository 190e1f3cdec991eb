"""Each package imports only from those above it, as docs/architecture.md lists them."""

import re
from pathlib import Path

import ifonly

SOURCE = Path(ifonly.__file__).parent


def test_imports_run_one_way():
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
    order = re.findall(r"`(\w+)(?:\.py|/)`", " ".join(re.findall(r"^\| (`[^|]+)\|", page, re.M)))
    for file in SOURCE.rglob("*.py"):
        home = file.relative_to(SOURCE).parts[0].removesuffix(".py")
        if not home.startswith("__"):
            text = file.read_text("utf-8")
            imported = set(re.findall(r"from ifonly(?:\.| import )([a-z]\w+)", text))
            assert imported <= set(order[: order.index(home) + 1]), file
            assert home not in ("tables", "rules", "report") or "import jax" not in text, file
