"""The model file: safetensors with JSON metadata. Loading one runs no code."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import jax
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from ifonly import __version__
from ifonly.disk import PathLike, existing_file, replacing
from ifonly.errors import InputError
from ifonly.fitted import Fitted
from ifonly.models.network import perceptron
from ifonly.models.stack import Stack
from ifonly.tables.columns import CategoryColumn, NumberColumn
from ifonly.tables.schema import Schema
from ifonly.tables.target import ClassTarget, NumberTarget
from ifonly.verify.goal import Threshold

FORMAT = 1
# The fields of these classes are part of the format.
_KINDS: dict[str, Any] = {
    "number": NumberColumn,
    "category": CategoryColumn,
    "classification": ClassTarget,
    "regression": NumberTarget,
}


def save_model(model: Fitted, path: PathLike) -> None:
    tensors = {} if model.stack.noise is None else {"noise": model.stack.noise}
    for depth, (weights, biases) in enumerate(model.stack.parameters):
        tensors |= {f"weights.{depth}": weights, f"biases.{depth}": biases}
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    description = {
        "format": FORMAT,
        "written_by": __version__,
        "columns": [_tagged(column) for column in model.schema.columns],
        "left_out": model.schema.left_out,
        "input_names": model.schema.input_names,
        "target": _tagged(model.target),
        "threshold": model.threshold and model.threshold._asdict(),
        "layers": len(model.stack.parameters),
        "steering": model.stack.steering,
        "diagnostics": model.diagnostics,
    }
    description["checksum"] = _checksum(description, tensors)
    with replacing(path) as temporary:
        temporary.write_bytes(serialise(tensors, {"ifonly": json.dumps(description)}))


def load_model(path: PathLike) -> Fitted:
    file = existing_file(path)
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
        return _model(description, tensors)
    except InputError:
        raise
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole ifonly model file; copy it again, or run `ifonly fit`."
        ) from error


def _model(description: dict[str, Any], tensors: dict[str, np.ndarray]) -> Fitted:
    columns = tuple(map(_untagged, description["columns"]))
    layers = [
        (tensors[f"weights.{n}"], tensors[f"biases.{n}"]) for n in range(description["layers"])
    ]
    return Fitted(
        Schema(columns, description["left_out"], tuple(description["input_names"])),
        _untagged(description["target"]),
        Stack(perceptron, jax.device_put(layers), description["steering"], tensors.get("noise")),
        description["threshold"] and Threshold(**description["threshold"]),
        description["diagnostics"],
    )


def _tagged(part: Any) -> dict[str, Any]:
    [kind] = (kind for kind, cls in _KINDS.items() if isinstance(part, cls))
    return {"kind": kind, **asdict(part)}


def _untagged(record: dict[str, Any]) -> Any:
    fields = {
        key: tuple(value) if isinstance(value, list) else value for key, value in record.items()
    }
    return _KINDS[str(fields.pop("kind"))](**fields)


def _checksum(description: dict[str, Any], tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.data)
    return digest.hexdigest()
