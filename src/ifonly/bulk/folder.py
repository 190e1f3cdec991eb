"""Files of cases to a folder of Parquet parts, which a rerun completes."""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ifonly._util.disk import existing_file, replacing
from ifonly.bulk.parts import Answered, Part, explain_part, part_size, parts_of
from ifonly.errors import InputError, listing
from ifonly.explain.request import Request
from ifonly.model.fitted import Fitted
from ifonly.report import export, text
from ifonly.tables.io.source import TableFile

# Readers of a folder of Parquet files pass over names that start with "_" or ".".
MANIFEST = "_ifonly.json"

Job = tuple[Path, Part]  # where its answers go, and its cases
Runner = Callable[[Iterable[Job]], Iterator[tuple[Job, Answered]]]  # in any order

_logger = logging.getLogger("ifonly")


def in_this_process(fitted: Fitted, request: Request) -> Runner:
    return lambda jobs: ((job, explain_part(fitted, job[1], request)) for job in jobs)


class Folder:
    """Opening one checks that any parts in it belong to this very run."""

    def __init__(
        self, path: Path, fitted: Fitted, sources: list[TableFile], request: Request
    ) -> None:
        self._path, self._fitted, self._size = path.expanduser(), fitted, part_size(fitted)
        self._sources = {_prefix(source): source for source in sources}
        # With no cases, this checks the request and costs nothing.
        first = next(parts_of(fitted, sources[0], self._size))
        nothing = first._replace(table=first.table.take(pd.RangeIndex(0).to_numpy()))
        manifest = {
            **explain_part(fitted, nothing, request).run,
            "cases_per_part": self._size,
            "reading": {key: v for key, v in vars(sources[0]).items() if key != "path"},
            "inputs": {prefix: _sha256(source) for prefix, source in self._sources.items()},
        }
        self._claim(json.loads(json.dumps(manifest)))

    def fill(self, runner: Runner) -> Counter[str]:
        """Write the parts that are missing, and count the statuses in all of them."""
        files: list[Path] = []
        written = 0
        for (file, part), answered in runner(self._missing(files)):
            export.write([answered.frame.assign(ifonly_file=part.table.source)], file)
            written += 1
        if written < len(files):
            _logger.warning(
                f"Kept {len(files) - written:,} of {len(files):,} parts from an earlier run."
            )
        _give_one_schema(files)
        tally = Counter[str]()
        for file in files:
            lines = pd.read_parquet(file, columns=["ifonly_rank", "ifonly_status"])
            tally += text.tally(lines.set_axis(["rank", "status"], axis=1))
        return tally

    def _missing(self, files: list[Path]) -> Iterator[Job]:
        for prefix, source in self._sources.items():
            for number, part in enumerate(parts_of(self._fitted, source, self._size)):
                files.append(self._path / f"{prefix}-{number:05}.parquet")
                if not files[-1].exists():
                    yield files[-1], part

    def _claim(self, manifest: dict[str, Any]) -> None:
        file = self._path / MANIFEST
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            earlier = json.loads(file.read_text("utf-8")) if file.exists() else None
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot use {self._path} as a folder ({error}); name another."
            ) from error
        if not isinstance(earlier, dict):
            if any(not each.name.startswith(".") for each in self._path.iterdir()):
                raise InputError(f"{self._path} holds other files; name a new or empty folder.")
        else:
            # More input files may be added.
            inputs = {
                prefix: manifest["inputs"].get(prefix) for prefix in earlier.get("inputs", {})
            }
            now = manifest | {"inputs": inputs}
            if differing := [key for key in now if now[key] != earlier.get(key)]:
                raise InputError(
                    f"{self._path} holds parts of a run that differs in {listing(differing)} (see "
                    f"its {MANIFEST}); repeat that run's model, options and files, or name a new "
                    "folder."
                )
        with replacing(file) as temporary:
            temporary.write_text(json.dumps(manifest, indent=1), "utf-8")


def _prefix(source: TableFile) -> str:
    """Files in different folders may share a name."""
    file = existing_file(source).resolve()
    digest = hashlib.sha256(os.fsencode(file)).hexdigest()[:8]
    return f"{file.name.lstrip('._').partition('.')[0][:100]}-{digest}"


def _sha256(source: TableFile) -> str:
    with existing_file(source).open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _give_one_schema(files: list[Path]) -> None:
    """An answer may have widened a column in some parts. Unlike tables stay as they are."""
    with suppress(pa.ArrowException):
        schema = export.common_schema(files)
        for file in files:
            own = parquet.read_schema(file)
            if own.names == schema.names and own.types != schema.types:
                with replacing(file) as temporary:
                    parquet.write_table(parquet.read_table(file).cast(schema), temporary)
