"""The model file: safetensors with JSON metadata. Loading one runs no code."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from ifonly import __version__
from ifonly._util.disk import PathLike, existing_file, replacing
from ifonly.draws.base import Form, Saved, kind_of
from ifonly.draws.fingerprint import Fingerprint, check_same
from ifonly.draws.own_model import adopt
from ifonly.draws.threshold import Threshold
from ifonly.errors import InputError
from ifonly.model.consistency import check_consistent
from ifonly.model.fitted import Fitted
from ifonly.model.migrations import migrated
from ifonly.plausibility.sample import Sample
from ifonly.tables.columns import CategoryColumn, NumberColumn
from ifonly.tables.layout import Layout
from ifonly.tables.schema import Schema
from ifonly.tables.target import ClassTarget, NumberTarget

FORMAT = 3
LARGEST_FILE = 2_500_000_000
# The fields of these classes are part of the format, as are those of `Layout` and `Sample`.
_KINDS: dict[str, Any] = {
    "number": NumberColumn,
    "category": CategoryColumn,
    "classification": ClassTarget,
    "regression": NumberTarget,
}
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    OSError,
    RecursionError,
    SafetensorError,
    TypeError,
    ValueError,
)

Tensors = dict[str, Any]


def save_model(fitted: Fitted, path: PathLike, *, rows: bool) -> None:
    content = _serialised(fitted, rows=rows)
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def file_checksum(fitted: Fitted) -> str | None:
    """The SHA-256 of the file that it came from, or else of the one that `save` would write."""
    if fitted.file_sha256 is None:
        with suppress(InputError):  # draws that cannot be saved have no file
            fitted.file_sha256 = hashlib.sha256(_serialised(fitted, rows=True)).hexdigest()
    return fitted.file_sha256


def _serialised(fitted: Fitted, *, rows: bool) -> bytes:
    draws, fingerprint = fitted.draws.saved(), fitted.fingerprint
    tensors = _prefixed("draws", draws.arrays)
    if rows and fitted.sample:
        tensors |= _prefixed("rows", fitted.sample._asdict())
    if fingerprint:
        tensors |= _prefixed("model", {"codes": fingerprint.codes, "values": fingerprint.values})
    description = {
        "format": FORMAT,
        "written_by": __version__,
        "columns": [_tagged(column) for column in fitted.schema.columns],
        "left_out": fitted.schema.left_out,
        "input_names": fitted.schema.input_names,
        "image_shape": fitted.schema.image_shape,
        "layout": fitted.layout and asdict(fitted.layout),
        "target": _tagged(fitted.target),
        "threshold": fitted.threshold and fitted.threshold._asdict(),
        "draws": {"tag": fitted.draws.tag, **draws.fields},
        "rows_left_out": fitted.rows_left_out or not rows,
        "own_model": fingerprint and {"spare_cells": fingerprint.spare_cells},
        "diagnostics": fitted.diagnostics,
    }
    description["checksum"] = checksum(description, tensors)
    return serialise(tensors, {"ifonly": json.dumps(description)})


def load_model(path: PathLike, **given: Any) -> Fitted:
    """`given` holds the user's code that a file may go with: `model` and `network`."""
    file = existing_file(path)
    if file.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is over the limit of {LARGEST_FILE:,} bytes for a model file.")
    try:
        with safe_open(file, "np") as opened:
            description = json.loads((opened.metadata() or {})["ifonly"])
            if description["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {description['format']}, and this ifonly reads up to "
                    f"{FORMAT}; upgrade ifonly."
                )
            tensors = {name: opened.get_tensor(name) for name in opened.offset_keys()}
        if description.pop("checksum") != checksum(description, tensors):
            raise InputError(f"{path} has changed since it was saved; copy or fit it again.")
        fitted = _restored(path, *migrated(description, tensors), given)
        with file.open("rb") as content:
            fitted.file_sha256 = hashlib.file_digest(content, "sha256").hexdigest()
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a whole ifonly model file; copy it again, or run `ifonly fit`."
        ) from error
    return fitted


def _restored(
    path: PathLike, description: dict[str, Any], tensors: Tensors, given: dict[str, Any]
) -> Fitted:
    schema = Schema(
        tuple(map(_untagged, description["columns"])),
        description["left_out"],
        tuple(description["input_names"]),
        description["image_shape"] and tuple(description["image_shape"]),
    )
    layout = description["layout"] and Layout(**_with_tuples(description["layout"]))
    form = Form(schema, _untagged(description["target"]), layout)
    kind, own = kind_of(description["draws"]["tag"]), description["own_model"]
    _check_given(path, given, {kind.needs, "model" if own else None})
    saved, rows = Saved(description["draws"], _under("draws", tensors)), _under("rows", tensors)
    fitted = Fitted(
        schema,
        form.target,
        kind.restored(saved, form, given.get(kind.needs or "")),
        description["threshold"] and Threshold(**description["threshold"]),
        description["diagnostics"],
        Sample(**rows) if rows else None,
        bool(description["rows_left_out"]),
        layout,
    )
    check_consistent(fitted)
    if own:
        fitted.fingerprint = Fingerprint(spare_cells=own["spare_cells"], **_under("model", tensors))
        probes = fitted.fingerprint.rows(schema)
        fitted.decider = adopt("Your model", given["model"], form, probes.source)
        check_same("model", fitted.fingerprint.values, fitted.decider.values(probes))
    return fitted


def _check_given(path: PathLike, given: dict[str, Any], needed: set[str | None]) -> None:
    for name, code in given.items():
        if name in needed and code is None:
            raise InputError(
                f"{path} goes with a {name} of your own, which it does not hold; pass it again as "
                f"{name}=... (--{name} package.module:name on the command line)."
            )
        if code is not None and name not in needed:
            raise InputError(
                f"{path} was made without a {name} of your own; leave {name} out, or fit again "
                "with it."
            )


def _prefixed(prefix: str, arrays: Tensors) -> Tensors:
    return {f"{prefix}.{name}": np.ascontiguousarray(array) for name, array in arrays.items()}


def _under(prefix: str, tensors: Tensors) -> Tensors:
    parts = ((name.partition("."), tensor) for name, tensor in tensors.items())
    return {rest: tensor for (first, _, rest), tensor in parts if first == prefix}


def _tagged(part: Any) -> dict[str, Any]:
    [kind] = (kind for kind, cls in _KINDS.items() if isinstance(part, cls))
    return {"kind": kind, **asdict(part)}


def _untagged(record: dict[str, Any]) -> Any:
    fields = _with_tuples(record)
    return _KINDS[str(fields.pop("kind"))](**fields)


def _with_tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in record.items()
    }


def checksum(description: dict[str, Any], tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.data)
    return digest.hexdigest()
