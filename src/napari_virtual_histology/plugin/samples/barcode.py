"""A simulated specimen with an optical barcode."""

from functools import lru_cache, partial
from pathlib import Path

import dask.array
import numpy as np

from ...image import Image
from ...phantoms.barcode import SPACING, BarcodedSkin, write_specimen
from ...progress import Progress, silent
from ..layers import LayerData, layer_data
from . import cached_folder

SEED, UNREADABLE = 1, 6


def barcode_specimen() -> list[LayerData]:
    """The OCT volume, and the sections as two stacks that are drawn when they are viewed."""
    specimen = BarcodedSkin(SEED)

    @lru_cache(specimen.sections)
    def section(index: int) -> tuple[Image, Image]:
        cut = specimen.cut(index, bleached=index + 1 != UNREADABLE)
        return cut.fluorescence, specimen.stain(cut, index)[0]

    def stack(which: int, name: str) -> Image:
        one = section(specimen.sections // 2)[which]

        def plane(block_id: tuple[int, ...]) -> np.ndarray:
            return section(block_id[0])[which].data[None]

        chunks = ((1,) * specimen.sections, *((size,) for size in one.shape))
        data = dask.array.map_blocks(
            plane, chunks=chunks, meta=one.data[None, :0], dtype=one.data.dtype
        )
        return one.replace(data=data, axes="Z" + one.axes, z_step=SPACING, name=name)

    return [
        *layer_data(specimen.scan(step=8), visible=False),
        *layer_data(stack(1, "Barcode phantom, H&E"), visible=False),
        *layer_data(stack(0, "Barcode phantom, fluorescence")),
    ]


def sample_folder(progress: Progress = silent) -> Path:
    """The same specimen as files in the user's cache, where the work on it is kept too."""
    fill = partial(write_specimen, seed=SEED, unreadable=(UNREADABLE,), progress=progress)
    return cached_folder("barcode-sample", fill)
