"""`ifonly explain` for many files of cases, into a folder."""

from collections import Counter
from contextlib import nullcontext
from glob import glob
from os.path import exists, expanduser, isdir
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ifonly.cli import options
from ifonly.cli.imports import load_aloud, needing_extra
from ifonly.errors import InputError

if TYPE_CHECKING:
    from ifonly.explain.request import Request


def names_a_folder(output: str | None) -> bool:
    return bool(output) and (str(output).endswith(("/", "\\")) or isdir(expanduser(str(output))))


def matching(patterns: list[str]) -> list[str]:
    found: list[str] = []
    for pattern in map(expanduser, patterns):
        matches = [pattern] if exists(pattern) else sorted(glob(pattern, recursive=True))
        if not matches:
            raise InputError(f"There is no file {pattern}; check the path.")
        found += matches
    return found


def explain_into_folder(
    model_file: str,
    tables: list[str],
    output: str,
    cluster: str | None,
    own: dict[str, Any],
    reading: options.Reading,
    request: "Request",
) -> Counter[str]:
    from ifonly.bulk.folder import Folder, in_this_process

    if cluster:
        with needing_extra("--cluster", "cluster"):
            from ifonly.bulk.cluster import on_cluster
    fitted = load_aloud(model_file, own)
    folder = Folder(Path(output), fitted, list(map(reading.file, tables)), request)
    with (
        on_cluster(cluster, model_file, own, request)
        if cluster
        else nullcontext(in_this_process(fitted, request))
    ) as runner:
        return folder.fill(runner)
