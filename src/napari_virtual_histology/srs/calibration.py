"""Finding an `Unmixing`: from the image alone, or from lipid and protein references."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..errors import UserError
from ..image import Image
from .channels import RAW, select_channels
from .depth_dark import dark_from_decay
from .shift import measure_shift
from .survey import Survey, cell_means, in_tissue, survey
from .unmixing import Pair, Unmixing


def estimate_unmixing(image: Image) -> Unmixing:
    """The default for a raw image: its dark level, its channel shift, and ``CH₃ − k·CH₂``.

    `k` is the lowest CH₃/CH₂ ratio among the lipid-bright parts, which are the nearest thing to
    pure lipid that the image shows. So the gain of either channel makes no difference.
    """
    image = _raw(image)
    return unmixing_from(survey(partial(read_block, image), image.sizes), image)


def unmixing_from(sample: Survey, image: Image) -> Unmixing:
    """`estimate_unmixing` for a raw image that has been surveyed."""
    if sample.richest is None:
        level = np.median(sample.cells, axis=1) if sample.cells.size else np.zeros(2)
        return Unmixing(dark=(level[0], level[1]))
    shift = measure_shift(sample.richest)
    if np.hypot(*shift) >= 1:  # edges that do not meet would pass for pure lipid
        align = Unmixing(((1, 0), (0, 1)), shift=shift).apply
        sample = survey(lambda *where: align(read_block(image, *where)), image.sizes)
    dark = _dark_level(sample, image)
    cells = sample.cells - dark[:, None]
    cells = cells.compress(in_tissue(cells, sample.busy) & (cells[0] > 0), axis=1)
    k = 1.0
    if cells.size:
        ratio = cells[1] / cells[0]
        purest = np.quantile(ratio[cells[0] >= np.median(cells[0])], 0.002)
        k = max(0.0, min(purest, 0.8 * np.median(ratio)))  # all tissue holds some protein
    return Unmixing.subtracting(k, tuple(dark), shift)


def mean_signal(image: Image, region: np.ndarray | None = None) -> Pair:
    """The mean CH₂ and CH₃ counts of a raw image, or of the pixels where `region` is true."""
    data = np.asarray(_raw(image).data)
    values = data.reshape(2, -1) if region is None else data[:, np.asarray(region, bool)]
    if not values.size:
        raise UserError(f"The region holds no pixel of {image.name}: draw it on the image.")
    return tuple(values.mean(axis=1, dtype=float).tolist())


def calibrate(lipid: Pair, protein: Pair, base: Unmixing) -> Unmixing:
    """`base` with the matrix measured on a lipid and a protein reference (see `mean_signal`).

    Lipid comes out in CH₂ counts and protein in CH₃ counts, so the references need not be equally
    concentrated.
    """
    (l2, l3), (p2, p3) = np.subtract([lipid, protein], base.dark).tolist()
    if not (l2 > 0 and p3 > 0):
        raise UserError(
            f"A reference is no brighter than the dark level {np.round(base.dark).tolist()}: "
            "choose brighter regions, or lower the dark level."
        )
    if l3 * p2 >= l2 * p3:
        raise UserError(
            "The lipid reference has a higher CH3/CH2 ratio than the protein reference: "
            "swap the two, or check which channel is which."
        )
    return replace(base, matrix=((1.0, p2 / p3), (l3 / l2, 1.0)))


def read_block(image: Image, z: int, rows: slice, cols: slice) -> np.ndarray:
    """Part of one plane of a two-channel image, checked to be all numbers."""
    block = np.asarray(
        image.data[(slice(None), z, rows, cols) if "Z" in image.axes else (..., rows, cols)]
    )
    if block.dtype.kind == "f" and not np.isfinite(block).all():
        raise UserError(
            f"{image.name} holds NaN or infinite values: set them to 0 where nothing was measured."
        )
    return block


def _raw(image: Image) -> Image:
    image = select_channels(image)
    if image.channels != RAW:
        raise UserError(f"{image.name} is already lipid and protein: use its raw CH2/CH3 image.")
    return image


def _dark_level(sample: Survey, image: Image) -> np.ndarray:
    """The level of the glass, if the darkest cells pile up as glass does.

    With no glass in view, it is what a stack decays toward, or else `_below_the_tissue`. All three
    follow the offset and the gain of each channel.
    """
    cells, signal = sample.cells, _brightness(sample.cells)
    low = np.quantile(signal, 0.002)
    band = 0.08 * (np.median(signal[sample.busy]) - low)
    darkest = signal <= low + band
    next_darkest = ~darkest & (signal <= low + 3 * band)
    if darkest.sum() > max(next_darkest.sum(), 8):
        return np.median(cells[:, darkest], axis=1)
    asymptote = dark_from_decay(image)
    return _below_the_tissue(sample) if asymptote is None else asymptote


def _below_the_tissue(sample: Survey) -> np.ndarray:
    """A dark level a little under the darkest cells, or as far under the median as texture implies.

    The relief of brain is about a fourteenth of its signal, and its dark parts are as grainy as the
    rest. Glands have more relief, and smooth gaps between them. The factors fit gastric fields,
    brain planes and phantoms.
    """
    floor, median = np.quantile(sample.cells, (0.002, 0.5), axis=1)
    grain = 0.0 if sample.richest is None else _grain_of_dark_parts(sample.richest)
    factors = [np.interp(grain, (0.4, 0.68, 0.78), row) for row in ((4.5, 6.5, 14), (6.5, 8.5, 15))]
    by_texture = np.median(np.abs(sample.relief), axis=1) * factors
    return median - np.maximum((median - floor) * (1.11, 1.16), by_texture)


def _grain_of_dark_parts(block: np.ndarray) -> float:
    """The texture within the darkest tenth of the cells, as a share of that within the median cell.

    It is the covariance of the channels, to which their noise adds nothing.
    """
    measured = cell_means(block[:1] != 0)[0] > 0.9
    centred = np.subtract(block, block[:, ::8, ::8].mean((1, 2), keepdims=True), dtype=np.float32)
    cells = cell_means(centred)[:, measured]
    shared = cell_means(centred[:1] * centred[1:])[0][measured] - cells[0] * cells[1]
    if not shared.size or (usual := np.median(shared)) <= 0:
        return 0.0
    signal = _brightness(cells)
    return float(np.sqrt(max(np.median(shared[signal <= np.quantile(signal, 0.1)]), 0) / usual))


def _brightness(cells: np.ndarray) -> np.ndarray:
    """The sum of both channels, whatever their gains."""
    return (cells / np.maximum(cells.std(axis=1, keepdims=True), 1e-30)).sum(axis=0)
