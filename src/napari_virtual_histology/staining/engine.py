"""From an image to its virtual H&E, one independent tile at a time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from .. import __version__
from ..errors import UserError
from ..files import PathLike
from ..image import Array, Image
from ..models.catalogue import DEFAULTS
from ..models.devices import choose_device
from ..models.model import Model, load_model
from ..progress import Progress, silent
from ..srs.channels import select_channels
from ..srs.concentrations import Correction
from ..srs.unmixing import Pair, Unmixing
from .grid import PERIOD, Box, Scale, crop, outward, read_on_model_grid, to_image_grid, union
from .modality import modality_of
from .overlap import overlapped
from .preparation import Preparation
from .runners import InWindows, Runner, WithHalo, channels_last, deployed
from .srs import SrsPreparation
from .tiles import Tile, cut
from .tints import check_tint, tinted

T = TypeVar("T")

_MIN_TILE = 16
_MAX_MODEL_TILE = 4096  # model pixels a side that go through the network at once


@dataclass(frozen=True)
class Plan:
    """All that is decided before the first tile. Picklable, and unchanged by rendering."""

    preparation: Preparation
    model: Model
    device: str = "cpu"
    tile: int | None = None
    tint: str | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the result: (Y, X, 3) or (Z, Y, X, 3)."""
        sizes = self.preparation.image.sizes
        return (*(sizes[axis] for axis in "ZYX" if axis in sizes), 3)

    @property
    def scales(self) -> tuple[Scale, Scale]:
        """How the image's rows and columns map to the model's."""
        (height, width), wanted = self.shape[-3:-1], self.model.card.pixel_size
        if wanted is None:
            return Scale(height), Scale(width)
        y, x = self.preparation.image.need_pixel_size()
        return Scale.between(height, y, wanted[0]), Scale.between(width, x, wanted[1])

    def tiles(self, first: Sequence[float] | None = None) -> list[Tile]:
        """Tiles that cover the result, outward from the pixel `first` if one is given."""
        best = 2048 if self.device != "cpu" or self.model.card.window else 1024
        size = []
        for scale in self.scales:
            zoom = scale.period / PERIOD
            even = math.ceil(scale.length / math.ceil(scale.length / (best * zoom)))
            size.append(min(self.tile or even, math.ceil(_MAX_MODEL_TILE * zoom)))
        return cut(self.shape[:-1], size, first)

    def prepared(self, z: int | None, box: Box | None = None) -> Tensor:
        """The network's input (1, C, H, W) for a box of model pixels, or for the whole plane."""
        rows, cols = ((0, math.ceil(s.length * PERIOD / s.period)) for s in self.scales)
        return self._read(z, box or (rows, cols)).clamp_(min=self.preparation.floor)

    @torch.inference_mode()
    def render(self, tile: Tile) -> np.ndarray:
        """uint8 RGB for any rectangle. A pixel comes out the same whichever tile it is in."""
        y, x = scales = self.scales
        wanted = (tile.rows.start, tile.rows.stop), (tile.cols.start, tile.cols.stop)
        box = outward(y.to_model(wanted[0]), 8), outward(x.to_model(wanted[1]), 8)
        rgb = to_image_grid(self._stain_box(tile.z, box), scales, box, wanted)
        return tinted(rgb[0].permute(1, 2, 0).numpy(), self.tint)

    def each(self, job: Callable[[Tile], T], tiles: Iterable[Tile]) -> Iterator[T]:
        """``map(job, tiles)`` for a job that renders, on several tiles at once."""
        return overlapped(job, list(tiles), self.device)

    def result(self, data: Array) -> Image:
        """`data`, of `shape`, as an image that lines up with the input and is marked virtual."""
        source, card = self.preparation.image, self.model.card
        provenance = {
            **source.provenance,
            "virtual": True,
            "software": f"napari-virtual-histology {__version__}",
            "source": source.name,
            "modality": card.modality,
            "model": card.name,
            "weights_sha256": self.model.digest,
            "caveat": card.caveat,
            "tint": self.tint or "standard",
            **self.preparation.describe(),
        }
        return source.replace(
            data=data,
            axes="ZYXS"[-len(self.shape) :],
            channels=(),
            name=f"{source.name} virtual H&E" + (f" ({card.label})" if card.label else ""),
            provenance=provenance,
        )

    def run(self, progress: Progress = silent, z: int | None = None) -> Image:
        """Stain every tile into memory, or those of plane `z` of a stack."""
        stack = len(self.shape) == 4
        one_plane = stack and z is not None
        data = np.empty((1, *self.shape[1:]) if one_plane else self.shape, np.uint8)
        tiles = [tile for tile in self.tiles() if not one_plane or tile.z == z]

        def fill(tile: Tile) -> None:
            data[(tile._replace(z=0) if one_plane else tile).where] = self.render(tile)

        progress(0, len(tiles))
        for done, _ in enumerate(self.each(fill, tiles), 1):
            progress(done, len(tiles))
        result = self.result(data)
        return result.plane(0).replace(name=f"{result.name}, plane {z}") if one_plane else result

    def _read(self, z: int | None, box: Box) -> Tensor:
        read = partial(self.preparation.read, z or 0)
        return read_on_model_grid(read, self.scales, box, self.device)

    def _stain_box(self, z: int | None, box: Box) -> Tensor:
        rows, cols = (scale.to_model((0, scale.length)) for scale in self.scales)
        runner = self._runner((rows, cols))
        needed, around = runner.needs(box), (outward(box[0], 8, 16), outward(box[1], 8, 16))
        both = union(needed, around)
        prepared = self._read(z, both)
        tissue = self.preparation.tissue(crop(prepared, both, around))
        background = torch.tensor(self.preparation.background).view(1, 3, 1, 1)
        if tissue is not None and not (tissue := crop(tissue, around, box)).any():
            blank = background.to(torch.uint8).expand(1, 3, *tissue.shape[2:])
            return blank.contiguous(memory_format=torch.channels_last)
        prepared = channels_last(crop(prepared.clamp_(min=self.preparation.floor), both, needed))
        return self._colours(runner, prepared, box, background, tissue)

    def _colours(
        self, runner: Runner, prepared: Tensor, box: Box, background: Tensor, share: Tensor | None
    ) -> Tensor:
        """The network's uint8 picture of `box`, on the CPU: a `share` of it, over `background`."""
        rgb = runner.run(deployed(self.model, self.device), prepared, box)
        rgb.mul_(127.5).add_(128).clamp_(0, 255)
        if share is not None:
            rgb.lerp_(background.to(rgb) + 0.5, 1 - share.to(rgb))
        return rgb.to(torch.uint8, memory_format=torch.channels_last).cpu()

    def _runner(self, extent: Box) -> Runner:
        window = self.model.card.window
        return InWindows(window, extent) if window else WithHalo(self.model.network.halo)


def plan(
    image: Image,
    model: Model | PathLike | None = None,
    *,
    channels: Sequence[str] | str | None = None,
    unmixing: Unmixing | None = None,
    compensation: Correction | bool = True,
    levels: Pair | None = None,
    tint: str | None = None,
    tile: int | None = None,
    device: str = "auto",
) -> Plan:
    """Check the input, load the model, and measure the specimen's brightness.

    Parameters
    ----------
    model
        A name, a file or a `Model`. The default is the shipped one for the image's modality.
    channels
        What the image's channels hold, if it does not say: see `srs.select_channels`.
    unmixing
        For raw SRS. The default is estimated from the image.
    compensation
        For SRS stacks: whether to correct for depth, or the correction to use.
    levels
        For SRS: the lipid and protein of typical tissue, to share them between images.
    tint
        One of `TINTS`.
    tile
        Pixels a side to stain at once. It changes speed and memory, not the picture.
    device
        ``auto``, ``cpu``, ``cuda`` or ``mps``.
    """
    if not isinstance(image, Image):
        raise UserError(
            f"Cannot stain a {type(image).__name__}: use nvh.read(path) or nvh.Image(array, axes)."
        )
    if tile is not None and tile < _MIN_TILE:
        raise UserError(f"A tile of {tile} pixels is too small: give {_MIN_TILE} or more.")
    check_tint(tint)
    if channels in ("oct", ("oct",), ["oct"]):
        image = image.replace(channels=("oct",))
    elif channels:
        image = select_channels(image, channels)
    modality = modality_of(image)
    model = load_model(model or DEFAULTS[modality])
    if image.channels and model.card.modality != modality:
        raise UserError(
            f"{model.card.name} stains {model.card.modality.upper()} images, but {image.name} "
            f"holds {', '.join(image.channels)}: use a model like {DEFAULTS[modality]} (--model)."
        )
    device = choose_device(device)
    if model.card.modality == "oct":
        from .oct import OctPlan, OctPreparation

        return OctPlan(OctPreparation(image, model.card), model, device, tile, tint)
    preparation = SrsPreparation(image, model.card.channels, unmixing, compensation, levels)
    return Plan(preparation, model, device, tile, tint)


def stain(
    image: Image,
    model: Model | PathLike | None = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Image:
    """Virtual H&E as uint8 RGB on the image's own grid. `plan` describes the options."""
    return plan(image, model, **options).run(progress)
