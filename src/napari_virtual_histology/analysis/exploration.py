"""Nuclear density, protein/lipid ratio and the generator's view of an SRS plane, tile by tile."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from ..errors import UserError
from ..image import Image
from ..progress import Progress, silent
from ..staining.engine import Plan
from ..staining.runners import deployed
from ..staining.srs import SrsPreparation
from .cells import Cells, Where, inner
from .detector import detect_nuclei
from .report import Table

TILE_SIZES = (16.0, 500.0)  # µm
MAX_EMBEDDED = 2000  # of more tiles, t-SNE gets an even sample
MIN_EMBEDDED = 8


@dataclass(frozen=True)
class Exploration:
    """The measures of each tile, (rows, columns); NaN for one that is less than half tissue."""

    stain: Image  # the plane in which the nuclei were counted
    tile: tuple[float, float]  # µm
    nuclei: np.ndarray
    area: np.ndarray  # mm² of tissue
    ratio: np.ndarray
    embedding: np.ndarray  # (rows, columns, 3)

    @property
    def density(self) -> np.ndarray:
        """Nuclei per mm² of tissue."""
        return self.nuclei / self.area

    @property
    def maps(self) -> list[Image]:
        """Density and ratio as images with one pixel for each tile."""
        measures = {"Nuclei per mm²": self.density, "Protein to lipid": self.ratio}
        return [
            Image(
                values.astype(np.float32),
                "YX",
                self.tile,
                name=f"{title} · {self.stain.name}",
                provenance={"virtual": True, "measure": title},
            )
            for title, values in measures.items()
        ]

    @property
    def table(self) -> Table:
        """A row for each tile with tissue; y and x are its centre, from the image's corner."""
        measures = np.dstack([self.area, self.density, self.ratio, self.embedding])
        rows = [
            (y, x, *(np.add((y, x), 0.5) * self.tile), int(self.nuclei[y, x]), *measures[y, x])
            for y, x in np.argwhere(np.isfinite(self.area)).tolist()
        ]
        columns = "row column y_um x_um nuclei tissue_mm2 nuclei_per_mm2 protein_to_lipid"
        return Table("Tiles", [*columns.split(), "tsne_1", "tsne_2", "tsne_3"], rows)

    def __str__(self) -> str:
        area, nuclei = np.nansum(self.area), self.nuclei[np.isfinite(self.area)].sum()
        return (
            f"{np.isfinite(self.area).sum()} tiles of {self.tile[1]:.0f} µm: "
            f"{nuclei:.0f} nuclei in {area:.3g} mm², {nuclei / area:.0f} per mm². "
            f"Median protein to lipid {np.nanmedian(self.ratio):.2f}."
        )


def explore(
    plan: Plan, z: int = 0, tile: float | None = None, progress: Progress = silent
) -> Exploration:
    """Measure plane `z` of what `plan` stains, in square tiles of about `tile` µm.

    By default tiles are 40 µm, or as much larger as keeps a slide to about 1,600 of them.
    """
    preparation = plan.preparation
    if not isinstance(preparation, SrsPreparation):
        raise UserError(f"{preparation.image.name} is not SRS: give an image of lipid and protein.")
    image, planes = preparation.image, preparation.image.sizes.get("Z", 1)
    if not 0 <= z < planes:
        raise UserError(f"{image.name} has no plane {z}: give 0 to {planes - 1} (--plane).")
    pixel = np.array(image.need_pixel_size())
    if tile is None:
        tile = float(np.clip(math.sqrt(np.prod(pixel * plan.shape[-3:-1]) / 1600), 40, 500))
    if not TILE_SIZES[0] <= tile <= TILE_SIZES[1]:
        raise UserError(
            "A tile of {:g} µm is not usable: give {:g} to {:g}.".format(tile, *TILE_SIZES)
        )
    cells = Cells(plan, 8 * max(1, round(tile / (Cells(plan, 8).zoom * pixel)[1])))
    side = cells.zoom * pixel

    def stage(start: int, stop: int) -> Progress:
        return lambda done, total: progress(start + (stop - start) * done // total, 100)

    blocks = cells.blocks()
    share, ratio = np.zeros((2, *cells.shape))
    features = None
    for done, block in enumerate(blocks):
        stage(0, 25)(done, len(blocks))
        share[block], described = _describe(cells, z, block)
        if features is None:
            features = np.zeros((*cells.shape, described.shape[-1]), np.float32)
        features[block] = described
        lipid, protein = cells.reduce(
            np.add, preparation.source.read(z, *cells.window(block)), block
        )
        ratio[block] = protein / np.where(lipid > 0, lipid, np.nan)
    area = share * cells.areas(np.s_[0 : cells.shape[0], 0 : cells.shape[1]]) * pixel.prod()
    kept = area >= side.prod() / 2
    if features is None or not kept.any():
        raise UserError(f"No {tile:.0f} µm tile of {image.name} is half tissue: use smaller tiles.")

    stain = plan.run(stage(25, 50), z)
    points = detect_nuclei(stain, stage(50, 75)) + pixel / 2
    edges = [np.arange(n + 1) * length for n, length in zip(cells.shape, side, strict=True)]
    progress(0, 0)  # t-SNE reports nothing
    embedding = np.full((*cells.shape, 3), np.nan)
    embedding[kept] = embed(features[kept])
    return Exploration(
        stain,
        tuple(side),
        np.histogramdd(points, edges)[0],
        np.where(kept, area / 1e6, np.nan),
        np.where(kept, ratio, np.nan),
        embedding,
    )


def embed(features: np.ndarray) -> np.ndarray:
    """Three t-SNE components for each row; NaN for all if too few, for those left out if many."""
    from sklearn.manifold import TSNE

    result = np.full((len(features), 3), np.nan)
    chosen = np.linspace(0, len(features) - 1, min(len(features), MAX_EMBEDDED)).astype(int)
    features = features[chosen]
    if len(chosen) >= MIN_EMBEDDED and features.std(axis=0).any():
        features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
        perplexity, rate = min(30, (len(chosen) - 1) / 3), len(chosen) / 48
        tsne = TSNE(3, perplexity=perplexity, learning_rate=rate, max_iter=500, random_state=0)
        result[chosen] = tsne.fit_transform(features)
    return result


@torch.inference_mode()
def _describe(cells: Cells, z: int, block: Where) -> tuple[np.ndarray | float, np.ndarray]:
    """Each tile's share of tissue, and the mean and spread of the generator's last block."""
    plan, prepared = cells.plan, cells.prepared(z, block)
    deep = deployed(plan.model, plan.device).features(prepared)
    shrink = prepared.shape[-1] // deep.shape[-1]
    deep, size = inner(deep, shrink)[0].float(), cells.size // shrink
    mean = functional.avg_pool2d(deep, size)
    spread = (functional.avg_pool2d(deep**2, size) - mean**2).clamp(min=0).sqrt()
    features = torch.cat([mean, spread]).permute(1, 2, 0).cpu().numpy()
    if (tissue := plan.preparation.tissue(prepared)) is None:
        return 1.0, features
    return functional.avg_pool2d(inner(tissue), cells.size)[0, 0].cpu().numpy(), features
