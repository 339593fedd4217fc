"""Where a virtual stain should not be trusted, and why."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..errors import UserError
from ..image import Image
from ..oct.mask import Mask
from ..progress import Progress, silent
from ..staining.engine import Plan
from ..staining.oct import OctPreparation
from ..staining.runners import channels_last, deployed
from .cells import Cells, Where, inner
from .familiarity import CELL, block_means, cell_features, strangeness, unfamiliar
from .report import Cell, Table

#: Each doubt, in the order of its label from 1. Of several in one cell, the first is shown.
DOUBTS = ("Saturated", "Too weak, or empty", "Unstable under flips", "Unlike the training data")
SATURATED_SHARE = 0.25  # of a cell's pixels at the top of a channel's range
WEAK_SIGNAL = 0.35  # of the specimen's typical SRS signal
WEAK_NOISE = 0.5  # noise over signal, per pixel of the model
UNSTABLE = 0.15  # of the range from black to white, in a spot the size of a small nucleus
_SPOT = 8  # model pixels


@dataclass(frozen=True)
class Reliability:
    """`labels` is 0 where there is no doubt. It covers the stain, in coarser pixels."""

    labels: Image
    knows_training: bool

    @property
    def shares(self) -> dict[str, float]:
        """The percentage of the image under each doubt; NaN for one that could not be checked."""
        counts = np.bincount(self.labels.data.ravel(), minlength=len(DOUBTS) + 1)
        shares = 100 * counts[1:] / counts.sum()
        shares[-1] = shares[-1] if self.knows_training else np.nan
        return dict(zip(DOUBTS, shares.tolist(), strict=True))

    @property
    def table(self) -> Table:
        rows: list[tuple[Cell, ...]] = [(n, *row) for n, row in enumerate(self.shares.items(), 1)]
        return Table("Reliability", ["Label", "Doubt", "% of the image"], rows, self.advice)

    @property
    def advice(self) -> str:
        if not self.knows_training:
            return "The model does not describe its training data."
        shares = list(self.shares.values())
        if shares[-1] > (100 - shares[1]) / 2:
            return "Most of this tissue is new to the model: train it on images like this one."
        return ""


def assess(plan: Plan, progress: Progress = silent) -> Reliability:
    """Check every cell of every plane of what `plan` stains. It takes about three times as long."""
    cells, image, known = Cells(plan, CELL), plan.preparation.image, plan.model.card.inputs
    planes, blocks = image.sizes.get("Z", 1), cells.blocks()
    doubts = np.zeros((len(DOUBTS), planes, *cells.shape), bool)
    strange = np.zeros(doubts.shape[1:])
    tops, at_top = np.zeros((2, image.sizes.get("C", 1), planes, *cells.shape))
    for done, (z, index) in enumerate(np.ndindex(planes, len(blocks))):
        progress(done, planes * len(blocks))
        block = blocks[index]
        prepared = cells.prepared(z, block)
        tops[:, z, *block], at_top[:, z, *block] = _clipping(cells, z, block)
        doubts[1, z, *block], stained = (
            _weak_oct(plan.preparation, z, block)
            if isinstance(plan.preparation, OctPreparation)
            else _weak_srs(plan, prepared)
        )
        if stained.any():  # a cell at the tissue's edge is unlike any within it
            strange[z, *block] = (stained > 0.9) * _strangeness(plan, prepared)
            doubts[2, z, *block] = (stained > 0.5) & (_instability(plan, prepared) > UNSTABLE)
    doubts[3] = unfamiliar(strange)
    # A detector's range is not in the file. Its top is the highest value, if pixels pile up there.
    ceilings = tops.max(axis=(1, 2, 3), keepdims=True)
    clipped = (tops == ceilings) & (ceilings > 0) & (at_top > SATURATED_SHARE)
    doubts[0] = clipped.any(axis=0) & ~doubts[1]

    labels = np.where(doubts.any(axis=0), doubts.argmax(axis=0) + 1, 0).astype(np.uint8)
    finer = CELL // _SPOT  # so that the last cells end where the image does
    rows, columns = np.rint(plan.shape[-3:-1] / cells.zoom * finer).clip(1).astype(int)
    labels = labels.repeat(finer, 1).repeat(finer, 2)[:, :rows, :columns]
    made = Image(
        labels if "Z" in image.axes else labels[0],
        "ZYX" if "Z" in image.axes else "YX",
        tuple(cells.zoom / finer * image.need_pixel_size()),
        image.z_step,
        name=f"{image.name} reliability",
        provenance={"model": plan.model.card.name, "labels": dict(enumerate(DOUBTS, 1))},
    )
    return Reliability(made, known is not None)


def _clipping(cells: Cells, z: int, block: Where) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's highest raw value in each cell, and its share at the block's highest."""
    plane = cells.plan.preparation.image.plane(z)
    raw = np.asarray(plane.data[..., *cells.window(block)])
    raw = np.nan_to_num(raw.reshape(-1, *raw.shape[-2:]))
    tops = cells.reduce(np.maximum, raw, block)
    at_top = (raw == tops.max(axis=(1, 2), keepdims=True)).astype(np.float32)
    return tops, cells.reduce(np.add, at_top, block) / cells.areas(block)


def _weak_srs(plan: Plan, prepared: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The cells with too little signal, and the share of each that is stained."""
    tissue = plan.preparation.tissue(prepared)
    tissue = torch.ones_like(prepared) if tissue is None else tissue
    stained = block_means(inner(tissue)[0, 0].cpu().numpy(), CELL)
    values = inner(prepared)[0].cpu().numpy()
    signal = block_means(values, CELL).mean(axis=0) + 1
    checker = np.diff(np.diff(values, axis=1)[:, ::2], axis=2)[..., ::2] / 2
    noise = np.sqrt(block_means(checker**2, CELL // 2)).max(axis=0)
    return (stained < 0.5) | (signal < WEAK_SIGNAL) | (noise > WEAK_NOISE * signal), stained


def _weak_oct(preparation: OctPreparation, z: int, block: Where) -> tuple[np.ndarray, np.ndarray]:
    """The same for OCT, whose mask has already found where the signal ends."""
    mask = preparation.plane(z).mask
    mask = np.pad(mask, (0, 2 * CELL), "edge")[
        *(slice(s.start * CELL, s.stop * CELL) for s in block)
    ]
    weak = np.isin(mask, (Mask.NO_DATA, Mask.LOW_SIGNAL))
    return block_means(weak, CELL) > 0.5, block_means(mask == Mask.GOOD, CELL)


def _strangeness(plan: Plan, prepared: Tensor) -> np.ndarray | float:
    if (known := plan.model.card.inputs) is None:
        return 0.0
    features = cell_features(inner(prepared)[0].cpu().numpy())
    try:
        return strangeness(features, known)
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"The card of {plan.model.card.name} misdescribes its training data: train it again."
        ) from error


@torch.inference_mode()
def _instability(plan: Plan, prepared: Tensor) -> np.ndarray:
    """Each cell's largest change of a spot's colour when the input is flipped and flipped back."""
    network = deployed(plan.model, plan.device)
    axes = [-1] if plan.model.card.modality == "oct" else [-2, -1]  # skin has a right way up
    views = map(channels_last, (prepared, prepared.flip(axes)))
    plain, flipped = (functional.avg_pool2d(network(x).float().clamp(-1, 1), _SPOT) for x in views)
    change = inner(plain - flipped.flip(axes), _SPOT).abs().amax(dim=1) / 2
    return functional.max_pool2d(change, CELL // _SPOT)[0].cpu().numpy()
