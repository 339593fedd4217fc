"""Resampling section images, whatever their size and type."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..errors import UserError
from ..image import Image

#: A lazily read slide is thinned to about this many pixels before it is averaged down.
_MAX_READ = 64_000_000


def reduce(image: Image, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """A 2D image with pixels `factor` times as wide, and square.

    Returns it as float32 (uint8 if it is RGB), with the 3×3 matrix from its pixels to the
    original's.
    """
    if image.axes not in ("YX", "YXS"):
        raise UserError(
            f"{image.name} has the axes {image.axes}, but a section is one flat image: "
            "choose one channel and plane."
        )
    dy, dx = image.pixel_size or (1.0, 1.0)
    skip = max(1, min(int(factor), math.ceil(math.sqrt(math.prod(image.shape[:2]) / _MAX_READ))))
    data = np.asarray(image.data[::skip, ::skip])
    data = data[..., :3] if image.is_rgb else data
    if data.dtype not in (np.uint8, np.uint16):
        data = np.nan_to_num(data.astype(np.float32), posinf=0, neginf=0)
    size = np.maximum(np.rint([image.shape[1] / factor, image.shape[0] * dy / dx / factor]), 1)
    step = data.shape[1::-1] / size
    while min(data.shape[1::-1] / size) >= 4:  # halving is far quicker than a general average
        data = cv2.resize(data, (data.shape[1] // 2, data.shape[0] // 2))
    how = cv2.INTER_AREA if step[0] > 1 else cv2.INTER_LINEAR
    data = cv2.resize(
        data if image.is_rgb else data.astype(np.float32),
        size.astype(int).tolist(),
        None,
        0,
        0,
        how,
    )
    to_original = np.diag([*(skip * step), 1])
    to_original[:2, 2] = skip * (step - 1) / 2
    return data, to_original


def grey(image: Image, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """`reduce`, with colours averaged."""
    data, to_original = reduce(image, factor)
    if image.is_rgb:
        data = cv2.transform(data.astype(np.float32), np.full((1, 3), 1 / 3))
    return data, to_original


def sample(
    data: np.ndarray, to_source: ArrayLike, shape: tuple[int, ...], fill: float | None = None
) -> np.ndarray:
    """An image of `shape` whose pixels are read from `data` at ``to_source @ (column, row, 1)``.

    Beyond the edge it is `fill`, or else the nearest pixel.
    """
    return cv2.warpAffine(
        data,
        np.asarray(to_source, float)[:2],
        (shape[1], shape[0]),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT,
        borderValue=(fill or 0,) * 4,
    )


def grid(across: ArrayLike, down: ArrayLike, corner: ArrayLike) -> np.ndarray:
    """The 3×3 matrix of a grid, from its steps per column and per row and its first point."""
    matrix = np.eye(3)
    matrix[:2] = np.array([across, down, corner]).T
    return matrix


def blur(data: np.ndarray, across: float, down: float | None = None) -> np.ndarray:
    """A Gaussian blur; the standard deviations are in pixels."""
    sigmas = {"sigmaX": max(across, 0.01), "sigmaY": max(across if down is None else down, 0.01)}
    return cv2.GaussianBlur(data, (0, 0), **sigmas, borderType=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def corners(shape: tuple[int, ...]) -> np.ndarray:
    """The centres of an image's four corner pixels."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (shape[1] - 1.0, shape[0] - 1.0)
