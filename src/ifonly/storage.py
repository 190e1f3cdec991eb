"""The model file: safetensors with JSON metadata. Loading one runs no code."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import jax
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from ifonly import __version__
from ifonly.consistency import check_consistent
from ifonly.disk import PathLike, existing_file, replacing
from ifonly.errors import InputError
from ifonly.fitted import Fitted
from ifonly.models.outside import outside_stack
from ifonly.models.packed import PackedPerceptron, packed_stack
from ifonly.models.stack import Stack
from ifonly.tables.columns import CategoryColumn, NumberColumn
from ifonly.tables.layout import Layout
from ifonly.tables.schema import Schema
from ifonly.tables.target import ClassTarget, NumberTarget, Target
from ifonly.trust.sample import Sample
from ifonly.verify.fingerprint import Fingerprint, made_up_codes
from ifonly.verify.goal import Threshold
from ifonly.verify.own_model import adopt

FORMAT = 2
LARGEST_FILE = 2_500_000_000
# The fields of these classes are part of the format, as are those of `Layout` and `Sample`.
_KINDS: dict[str, Any] = {
    "number": NumberColumn,
    "category": CategoryColumn,
    "classification": ClassTarget,
    "regression": NumberTarget,
}
_NEW_IN_FORMAT_2 = dict.fromkeys(["image_shape", "layout", "rows_left_out", "own_model", "tree"])
_FINGERPRINTED_DRAWS = 4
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


def save_model(model: Fitted, path: PathLike, *, rows: bool) -> None:
    content = _serialised(model, rows=rows)
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def file_checksum(model: Fitted) -> str | None:
    """The SHA-256 of the file that it came from, or else of the one that `save` would write."""
    with suppress(InputError):  # parameters that cannot be saved have no file
        return model.file_sha256 or hashlib.sha256(_serialised(model, rows=True)).hexdigest()
    return None


def _serialised(model: Fitted, *, rows: bool) -> bytes:
    stack, tree = model.stack, None
    tensors: Tensors = {} if stack.noise is None else {"noise": stack.noise}
    if isinstance(stack.network, PackedPerceptron):
        for depth, (weights, biases) in enumerate(stack.network.unpacked(stack.parameters)):
            tensors |= {f"weights.{depth}": weights, f"biases.{depth}": biases}
    else:
        tree, codes = _packed(stack.parameters, tensors), made_up_codes(model.schema)
        tensors |= {"network.codes": codes, "network.values": _outputs(stack, model.schema, codes)}
    if rows and model.sample:
        tensors |= {f"rows.{name}": part for name, part in model.sample._asdict().items()}
    if model.fingerprint:
        tensors |= {
            "model.codes": model.fingerprint.codes,
            "model.values": model.fingerprint.values,
        }
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    description = {
        "format": FORMAT,
        "written_by": __version__,
        "columns": [_tagged(column) for column in model.schema.columns],
        "left_out": model.schema.left_out,
        "input_names": model.schema.input_names,
        "image_shape": model.schema.image_shape,
        "layout": model.layout and asdict(model.layout),
        "target": _tagged(model.target),
        "threshold": model.threshold and model.threshold._asdict(),
        "layers": 0 if tree else len(stack.parameters),
        "tree": tree,
        "steering": stack.steering,
        "rows_left_out": model.rows_left_out or not rows,
        "own_model": model.fingerprint and {"spare_cells": model.fingerprint.spare_cells},
        "diagnostics": model.diagnostics,
    }
    description["checksum"] = _checksum(description, tensors)
    return serialise(tensors, {"ifonly": json.dumps(description)})


def load_model(path: PathLike, *, model: Any, network: Any) -> Fitted:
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
        if description.pop("checksum") != _checksum(description, tensors):
            raise InputError(f"{path} has changed since it was saved; copy or fit it again.")
        description = _NEW_IN_FORMAT_2 | description
        _check_given(path, "model", model, needed=description["own_model"])
        _check_given(path, "network", network, needed=description["tree"])
        fitted = _model(description, tensors, network)
        check_consistent(fitted)
        with file.open("rb") as content:
            fitted = replace(fitted, file_sha256=hashlib.file_digest(content, "sha256").hexdigest())
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a whole ifonly model file; copy it again, or run `ifonly fit`."
        ) from error
    if network is not None:
        saved = Fingerprint(tensors["network.codes"], {}, tensors["network.values"])
        _check_same(path, "network", saved, _outputs(fitted.stack, fitted.schema, saved.codes))
    if fitted.fingerprint:
        saved, probes = fitted.fingerprint, fitted.fingerprint.table(fitted.schema)
        decider = adopt("Your model", model, fitted.form, probes)
        _check_same(path, "model", saved, decider.values(probes, saved.codes, saved.codes))
        fitted = replace(fitted, decider=decider)
    return fitted


def _check_given(path: PathLike, name: str, given: Any, *, needed: Any) -> None:
    if needed and given is None:
        raise InputError(
            f"{path} goes with a {name} of your own, which it does not hold; pass it again as "
            f"{name}=... (--{name} package.module:name on the command line)."
        )
    if given is not None and not needed:
        raise InputError(
            f"{path} was made without a {name} of your own; leave {name} out, or fit again with it."
        )


def _check_same(path: PathLike, name: str, saved: Fingerprint, values: np.ndarray) -> None:
    if not saved.matches(values):
        raise InputError(
            f"This {name} is a different one from that which {path} was made with, as its "
            "predictions differ; pass the original, or fit again with this one."
        )


def _outputs(stack: Stack, schema: Schema, codes: np.ndarray) -> np.ndarray:
    return stack.outputs(schema.encode(codes))[:_FINGERPRINTED_DRAWS]


def _model(description: dict[str, Any], tensors: Tensors, network: Any) -> Fitted:
    schema = Schema(
        tuple(map(_untagged, description["columns"])),
        description["left_out"],
        tuple(description["input_names"]),
        description["image_shape"] and tuple(description["image_shape"]),
    )
    target = _untagged(description["target"])
    own = description["own_model"]
    return Fitted(
        schema,
        target,
        _stack(description, tensors, network, schema, target),
        description["threshold"] and Threshold(**description["threshold"]),
        description["diagnostics"],
        Sample(*(tensors[f"rows.{name}"] for name in Sample._fields))
        if "rows.codes" in tensors
        else None,
        bool(description["rows_left_out"]),
        description["layout"] and Layout(**_with_tuples(description["layout"])),
        fingerprint=own
        and Fingerprint(tensors["model.codes"], own["spare_cells"], tensors["model.values"]),
    )


def _stack(
    description: dict[str, Any], tensors: Tensors, network: Any, schema: Schema, target: Target
) -> Stack:
    if description["tree"]:
        stack = outside_stack(network, _unpacked(description["tree"], tensors), schema, target)
        return replace(stack, steering=description["steering"], noise=tensors.get("noise"))
    layers = [
        (tensors[f"weights.{n}"], tensors[f"biases.{n}"]) for n in range(description["layers"])
    ]
    return packed_stack(layers, description["steering"], tensors.get("noise"))


def _packed(tree: Any, tensors: Tensors) -> Any:
    """A tree of parameters as JSON, with its arrays moved to `tensors`."""
    if type(tree) is dict and all(isinstance(key, str | int) for key in tree):
        return {"dict": [[key, _packed(part, tensors)] for key, part in tree.items()]}
    if type(tree) in (list, tuple):
        return {type(tree).__name__: [_packed(part, tensors) for part in tree]}
    if not isinstance(tree, jax.Array):
        raise InputError(
            f"Parameters held in a {type(tree).__name__} cannot be saved without code; "
            "give them as arrays in plain dicts, lists and tuples."
        )
    tensors[name := f"parameters.{len(tensors)}"] = tree
    return {"array": name}


def _unpacked(tree: Any, tensors: Tensors) -> Any:
    [(kind, content)] = tree.items()
    if kind == "array":
        return tensors[content]
    if kind == "dict":
        return {key: _unpacked(part, tensors) for key, part in content}
    parts = [_unpacked(part, tensors) for part in content]
    return parts if kind == "list" else tuple(parts)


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


def _checksum(description: dict[str, Any], tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.data)
    return digest.hexdigest()
