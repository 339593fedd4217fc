"""A volume as an opaque block of tissue, small enough for a 3D texture."""

from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from ..progress import Progress, silent
from .geometry import Volume

MAX_SIDE = 2048  # of a 3D texture, on every graphics card
MAX_VOXELS = 2**25  # 128 MB, which a laptop's graphics can turn
_MASK_PIXEL = 1.5  # µm: the outline of the tissue is traced this finely
_EMPTY = 22  # grey levels of `_strength`
_NARROWEST = 24.0  # µm: a smaller empty space is a hole in the tissue, not the outside
_RIM = 3.0  # µm of pale tissue next to the outside that is trimmed away
_RGB = 0xFFFFFF  # the bits of a voxel that are not its alpha


def make_block(volume: Volume, max_voxels: int = MAX_VOXELS, progress: Progress = silent) -> Volume:
    """An RGBA copy, reduced if need be, whose alpha is 0 outside the tissue and 255 in it.

    Holes within the tissue stay opaque, so that a cut face looks like a section. Voxels outside
    take the colour of the tissue beside them, which interpolation would else mix into a fringe.
    """
    shape = reduced_shape(volume.shape, volume.spacing, max_voxels)
    spacing = volume.spacing * volume.shape / shape
    planes, rows, columns = shape.tolist()
    small = np.maximum(shape * spacing / np.maximum(spacing, _MASK_PIXEL), 1).astype(int)
    data = np.empty((planes, rows, columns, 4), np.uint8)
    strength = np.empty((planes, *small[1:]), np.uint8)
    # Of a slide too large to average, only some pixels are read.
    dy, dx = np.maximum(volume.shape[1:] // (4 * shape[1:]), 1).tolist()
    for z in range(planes):
        progress(z, planes)
        plane = volume.read(int((z + 0.5) * volume.shape[0] / planes), *np.s_[::dy, ::dx])
        plane = cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)
        cv2.cvtColor(plane, cv2.COLOR_RGB2RGBA, data[z])
        plane = cv2.resize(plane, strength.shape[:0:-1], interpolation=cv2.INTER_AREA)
        strength[z] = _strength(plane, volume.absorbing)
    # Light on black sits on a floor of noise, whose height depends on the image.
    floor = 0 if volume.absorbing else np.quantile(strength[:, ::4, ::4], 0.75) / 3
    outside = _outside(strength, max(_EMPTY, floor), shape * spacing / strength.shape)
    if outside.any():
        for plane, mask in zip(data, outside, strict=True):
            smooth = cv2.resize(cv2.blur(mask * np.uint8(255), (3, 3)), (columns, rows))
            plane[..., 3] = cv2.threshold(smooth, 127, 255, cv2.THRESH_BINARY_INV)[1]
        _spread_colour(data)
    return replace(volume, data=data, spacing=spacing, origin=volume.bounds[0] + spacing / 2)


def reduced_shape(shape: np.ndarray, spacing: np.ndarray, max_voxels: int) -> np.ndarray:
    """The shape within the limits, found by halving the most finely sampled axes first."""
    extent, shape = shape * spacing, shape.copy()
    while (shape > MAX_SIDE).any():
        shape = np.where(shape > MAX_SIDE, (shape + 1) // 2, shape)
    while shape.prod() > max_voxels:
        pitch = np.where(shape > 1, extent / shape, np.inf)
        shape = np.where(pitch < 1.2 * pitch.min(), (shape + 1) // 2, shape)
    return shape


def _strength(rgb: np.ndarray, absorbing: bool) -> np.ndarray:
    """How much there is to see: brightness, or for a stain its difference from any grey."""
    red, green, blue = cv2.split(rgb)
    brightest = np.maximum(np.maximum(red, green), blue)
    if absorbing:
        return brightest - np.minimum(np.minimum(red, green), blue)
    return cv2.blur(brightest, (3, 3))


def _outside(strength: np.ndarray, least: float, spacing: np.ndarray) -> np.ndarray:
    """The wide empty spaces that reach a face of the volume, with the faint tissue along them."""

    def disc(diameter: float) -> np.ndarray:
        height, width = (2 * np.rint(diameter / 2 / spacing[1:]).astype(int) + 1).tolist()
        return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, height))

    empty = (strength < least).view(np.uint8)
    labels, count = ndimage.label([cv2.erode(plane, disc(_NARROWEST)) for plane in empty])
    reaches = np.zeros(count + 1, np.uint8)
    for axis in range(3):
        reaches[labels.take([0, -1], axis)] = 1
    reaches[0] = 0
    outside = reaches[labels]
    if not outside.any() or empty.all():
        return outside.view(bool)
    for plane, blank in zip(outside, empty, strict=True):
        grown = cv2.dilate(plane, disc(1.5 * _NARROWEST)) & blank  # into the corners too
        cv2.dilate(grown, disc(2 * _RIM), plane)
    # Where the surface runs almost level, a plane that grazes it is faint over a wide strip.
    planes = 2 * int(np.ceil(2 * _RIM / spacing[0])) + 1
    near = ndimage.maximum_filter1d(outside, planes, axis=0)
    faint = 0.85 * np.median(strength[empty == 0][::17])
    for plane, close, values in zip(outside, near, strength, strict=True):
        pale = (cv2.blur(values, disc(3 * _RIM).shape[::-1]) < faint) & close
        cap = cv2.dilate(close & (values < least), disc(2 * _RIM))  # the narrow end of a hollow
        plane |= cap | cv2.dilate(plane, disc(2 * _NARROWEST)) & pale
    return outside.view(bool)


def _spread_colour(data: np.ndarray) -> None:
    """Give transparent voxels the colour of an opaque neighbour, or else of the tissue at large."""
    sample = data[:, ::4, ::4].reshape(-1, 4)
    sample = sample[sample[:, 3] > 0]
    if not sample.size:
        return
    usual = np.append(np.median(sample[:, :3], axis=0), 0).astype(np.uint8).view("<u4")
    voxels = data.view("<u4")[..., 0]

    def take(here: np.ndarray, there: np.ndarray) -> None:
        np.bitwise_and(there, _RGB, out=here, where=(there > _RGB) & (here <= _RGB))

    for z, plane in enumerate(voxels):  # whole-block steps would each need a copy of the block
        np.copyto(plane, usual, where=plane <= _RGB)
        for lines in (plane.T, plane):
            take(lines[:-1], lines[1:])
            take(lines[1:], lines[:-1])
        for other in (z + 1, z - 1):
            if 0 <= other < len(voxels):
                take(plane, voxels[other])
