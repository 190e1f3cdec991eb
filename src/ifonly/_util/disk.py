"""File access that fails in words and never leaves half a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from ifonly.errors import IfonlyError, InputError

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ifonly"


def existing_file(path: PathLike) -> Path:
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{path} is a folder; name a file.")
    if not file.exists():
        raise InputError(f"There is no file {path}; check the path.")
    if not os.access(file, os.R_OK):
        raise InputError(f"{path} cannot be read; check its permissions.")
    return file


def writable_file(path: PathLike) -> Path:
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{path} is a folder; name a file to write.")
    if not file.parent.is_dir():
        raise InputError(f"Cannot write {path}: create the folder {file.parent} first.")
    if not os.access(file.parent, os.W_OK):
        raise InputError(f"Cannot write in the folder {file.parent}; choose another.")
    return file


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` only if the block finishes."""
    file = writable_file(path)
    temporary = file.with_name(f".{token_hex(4)}.{file.name}")
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(file)
    except OSError as error:
        raise IfonlyError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        temporary.unlink(missing_ok=True)
