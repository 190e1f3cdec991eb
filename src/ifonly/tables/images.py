"""Images as tables with a column for each pixel."""

from math import prod

import numpy as np
import pandas as pd

from ifonly.errors import InputError


def pixel_names(shape: tuple[int, ...]) -> list[str]:
    return ["_".join(["pixel", *map(str, place)]) for place in np.ndindex(shape)]


def pixel_frame(images: np.ndarray, shape: tuple[int, ...]) -> pd.DataFrame:
    """`images` may also be one image, or have each image flat."""
    if images.shape == shape:
        images = images[None]
    if images.shape[1:] not in (shape, (prod(shape),)):
        raise InputError(
            f"The model reads images of the shape {shape}, and the array has the shape "
            f"{images.shape}; give it as {('n', *shape)}."
        )
    if images.dtype.kind not in "biuf":
        raise InputError(f"Pixels must be numbers, not {images.dtype}.")
    return pd.DataFrame(images.reshape(len(images), prod(shape)), columns=pixel_names(shape))
