"""Aligned OCT and H&E for pix2pix, prepared by the code that prepares a scan for staining."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..errors import UserError
from ..files import PathLike
from ..image import Image
from ..io.reading import image_files, read
from ..models.card import Card
from ..oct.pairs import check_pair
from ..staining.oct import NoTissue, OctPreparation
from .crops import CropPool
from .objective import to_signed

#: Model pixels that are kept in memory: 16 bytes each, or 3,000 of the paper's crops at 2 µm.
MAX_PIXELS = 400_000_000

#: H&E that is this dark in all colours has been masked, perhaps before JPEG compression.
_BLACK = 24

#: Crops are centred no deeper than this, since most of the structure lies near the surface.
_CENTRE_DEPTH_UM = 220


def read_pairs(
    folder: PathLike, pixel_size: float | Sequence[float] | None = None
) -> Iterator[tuple[Image, Image]]:
    """The files of equal name in the ``oct`` and ``he`` of `folder`, or of its ``train``."""
    folder = Path(folder).expanduser()
    folder = folder / "train" if (folder / "train").is_dir() else folder
    scans, stains = (
        {file.name.rsplit(".", 1)[0].removesuffix(".ome"): file for file in image_files(side)}
        if side.is_dir()
        else {}
        for side in (folder / "oct", folder / "he")
    )
    if not scans:
        raise UserError(
            f"{folder} has no B-scans in a folder oct beside a folder he: "
            "make a data set with `virtual-histology oct dataset`."
        )
    if alone := sorted(scans.keys() ^ stains.keys()):
        raise UserError(f"{alone[0]} is not in both oct and he of {folder}: give each its partner.")
    for name, file in scans.items():
        yield read(file, pixel_size=pixel_size), read(stains[name])


@dataclass(frozen=True)
class Pair:
    """`pixels` holds the network's inputs, then RGB from −1 to 1, then 1 where the loss counts."""

    pixels: Tensor
    centres: Tensor


def prepare_pairs(pairs: Iterable[tuple[Image, Image]], card: Card) -> list[Pair]:
    """Bring the pairs to the model's grid. Those with no tissue are left out."""
    prepared, total = [], 0
    for bscan, he in pairs:
        try:
            preparation = OctPreparation(bscan, card)
        except NoTissue:
            continue
        check_pair(preparation.volume, he)
        plane, rgb = preparation.plane(0), np.asarray(he.data)[..., :3]
        painted = rgb.max(axis=-1, keepdims=True) > _BLACK
        target = preparation.to_model_grid(
            np.concatenate([to_signed(rgb), painted.transpose(2, 0, 1)])
        )
        good = plane.good & (np.abs(target[3] - 1) < 0.02)
        centres = good & (plane.depth > -20) & (plane.depth < _CENTRE_DEPTH_UM)
        if centres.sum() < 32**2:
            continue
        rows = np.flatnonzero(good.any(axis=1))
        band = slice(rows[0], rows[-1] + 1)
        pixels = np.concatenate([preparation.features(0), target[:3], good[None]])[:, band]
        prepared.append(Pair(torch.from_numpy(pixels).half(), torch.from_numpy(centres[band])))
        if (total := total + pixels[0].size) > MAX_PIXELS:
            raise UserError(f"The pairs exceed {MAX_PIXELS:,} pixels in memory: train on fewer.")
    if not prepared:
        raise UserError("No pair shows a tissue surface with H&E under it: check the pairs.")
    return prepared


class PairPool(CropPool):
    def __init__(self, pairs: Sequence[Pair], device: str) -> None:
        pixels, centres = [pair.pixels for pair in pairs], [pair.centres for pair in pairs]
        super().__init__(pixels, centres, [1.0] * len(pairs), device)

    def draw_upright(self, count: int, size: int) -> tuple[Tensor, Tensor]:
        """Mirrored or plain crops, and where they lie inside their image.

        A crop is centred anywhere on the tissue, so one of the image's size is the image shifted
        by up to half of each side.
        """
        device = self._pixels.device
        chosen = torch.searchsorted(self._chances, torch.rand(count, device=device))
        offset, height, width, y, x = self._places[chosen].T[..., None, None]
        dy, dx, flip = torch.randint(16, (3, count, 1, 1), device=device)
        steps = torch.arange(size, device=device) - size // 2
        rows, cols = y + dy + steps[:, None], x + dx + steps * (flip % 2 * 2 - 1)
        near_rows, near_cols = (
            rows.clamp(min=0).minimum(height - 1),
            cols.clamp(min=0).minimum(width - 1),
        )
        crops = self._at(offset + near_rows * width + near_cols)
        return crops, ((rows == near_rows) & (cols == near_cols))[:, None]
