"""Leica LIF files, which hold a series of images."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from ..errors import UserError
from ..files import PathLike
from ..image import AXES, Image
from .arrays import check_expansion, reading


def lif_series(path: PathLike) -> list[str]:
    """The name of each image in the file."""
    with _open(path) as file:
        return [image.name for image in file.images]


def read_lif(path: PathLike, series: int = 0) -> Image:
    """Image number `series` of the file, counted from 0, with its pixel size."""
    with _open(path) as file:
        if not 0 <= series < len(file.images):
            raise UserError(
                f"{path} holds {len(file.images)} image(s), so none is number {series}."
            )
        image = file.images[series]
        if not set(image.dims) <= set(AXES):
            raise UserError(
                f"{image.name} in {path} is a tile scan or a spectral series: "
                "merge it in LAS X and save the merged image."
            )
        check_expansion(image.nbytes, Path(path).stat().st_size, path)
        dy, dx, dz = (_step(image.coords.get(axis)) for axis in "YXZ")
        name = Path(path).stem + f" {image.name}" * (len(file.images) > 1)
        size = (dy, dx) if dy and dx else None
        return Image(image.asarray(), "".join(image.dims), size, dz, name=name)


@contextmanager
def _open(path: PathLike) -> Iterator[Any]:
    with reading(path), liffile.LifFile(path) as file:
        yield file


def _step(metres: np.ndarray | None) -> float | None:
    return None if metres is None else round(abs(float(metres[1] - metres[0])) * 1e6, 9)
