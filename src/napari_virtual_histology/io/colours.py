"""What the colours of a picture stand for."""

from itertools import product

import numpy as np

from ..image import Image

#: A colour under this share of the others is empty. JPEG and a white scale bar leave about 3 %.
_EMPTY = 0.1


def interpret_colours(image: Image) -> Image:
    """Drop alpha. Read grey saved as colour as grey, and green and blue as lipid and protein."""
    if not image.is_rgb:
        return image
    grey_axes = image.axes[:-1]
    if image.sizes["S"] < 3:
        return image.replace(data=image.data[..., 0], axes=grey_axes)
    image = image.replace(data=image.data[..., :3])
    if image.provenance or "C" in image.axes:  # our own pictures are what they say they are
        return image
    colours = _sample(image)
    if (colours == colours[0]).all() and colours.min() < colours.max():
        return image.replace(data=image.data[..., 0], axes=grey_axes)
    red, green, blue = colours.sum(axis=1, dtype=np.float64)
    if red <= _EMPTY * (green + blue) / 2:
        channels = ("lipid", "protein")
        return image.replace(data=image.data[..., 1:], axes=grey_axes + "C", channels=channels)
    return image


def _sample(image: Image) -> np.ndarray:
    """A row each of red, green and blue from all over the image."""
    data = image.data
    if isinstance(data, np.ndarray):
        step = max(1, round((data.size / 1e5) ** 0.5))
        return np.moveaxis(data[..., ::step, ::step, :], -1, 0).reshape(3, -1)
    *outer, rows, columns, _ = data.shape
    windows = []
    for depth, down, across in product((0.2, 0.5, 0.8), repeat=3):
        top, left = int(down * rows), int(across * columns)
        plane = tuple(int(depth * size) for size in outer)
        window = np.asarray(data[*plane, top : top + 128, left : left + 128])
        windows.append(window.reshape(-1, 3))
    return np.concatenate(windows).T
