"""Files of earlier formats, rewritten in memory as the present one."""

from typing import Any

_NEW_IN_FORMAT_2 = dict.fromkeys(["image_shape", "layout", "rows_left_out", "own_model", "tree"])
_NEW_IN_FORMAT_3: dict[str, Any] = {"protected": [], "unread": [], "one_hot": [], "rules": None}


def migrated(
    description: dict[str, Any], tensors: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    if description["format"] < 2:
        description = _NEW_IN_FORMAT_2 | description
    if description["format"] < 3:  # the draws were always networks, and stood at the top level
        fields = {key: description[key] for key in ("layers", "tree", "steering")}
        tag = "outside" if fields["tree"] else "networks"
        description = description | _NEW_IN_FORMAT_3 | {"draws": {"tag": tag, **fields}}
        tensors = {
            name if name.startswith(("rows.", "model.")) else f"draws.{name}": tensor
            for name, tensor in tensors.items()
        }
    return description, tensors
