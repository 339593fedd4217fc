"""Folders of numbered planes."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from stat import S_ISREG

import numpy as np

from ..errors import UserError
from ..image import Array, Image
from .arrays import Stack, check_size, load

_AXIS_WORDS = {"c": "C", "ch": "C", "channel": "C", "t": "T", "time": "T", "z": "Z"}
_FIELD_WORDS = {"tile", "field", "fov", "pos", "position"}


def visible(folder: Path) -> list[Path]:
    """What is in a folder, in the order of the numbers in the names, less the hidden files."""
    paths = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(paths, key=lambda path: (*_split(path.name), path.name))


def stamps(path: Path) -> list[tuple[str, int, int]]:
    """The name, size and time of each file that makes up `path`, to tell when it has changed."""
    found = []
    for part in [path, *path.rglob("*"), *Path(f"{path}.files").glob("*")]:
        is_hidden = any(name.startswith(".") for name in part.parts[len(path.parts) :])
        with suppress(OSError):  # gone since it was listed
            if not is_hidden and S_ISREG((status := part.stat()).st_mode):
                found.append((str(part), status.st_size, status.st_mtime_ns))
    return sorted(found)


def one_series(paths: Sequence[Path], folder: Path) -> list[Path]:
    """The files whose names differ only in their numbers. Single files beside them are left out."""
    groups = defaultdict(list)
    for path in paths:
        groups[_split(path.name)[0]].append(path)
    series = [group for group in groups.values() if len(group) > 1] or list(groups.values())
    if not series and (inner := [path for path in visible(folder) if path.is_dir()]):
        raise UserError(
            f"{folder} holds only folders, such as {inner[0].name}: choose one of them, "
            "or if they are the tiles of a mosaic give their --grid."
        )
    if not series:
        raise UserError(f"{folder} holds no images: choose a folder of numbered planes, or a file.")
    letters = _letters(series[0][0])
    size = series[0][0].stat().st_size
    series += [  # as z-4.tif beside z0.tif and z4.tif, or a.tif beside a_1.tif and a_2.tif
        [path]
        for path, *others in groups.values()
        if not others and [path] != series[0]
        if _letters(path) == letters and size / 2 < path.stat().st_size < 2 * size
    ]
    if len(series) > 1:
        raise UserError(
            f"{folder} holds images that do not form one numbered series, such as "
            f"{series[0][0].name} and {series[1][0].name}: rename them, or move some away."
        )
    return series[0]


def read_sequence(paths: Sequence[Path], read: Callable[..., Image], name: str) -> Image:
    """Stack files along the numbers in their names: depth, or what a c, z or t before it says.

    ``read(path, out=None)`` reads one. It may decode into the array `out`, which spares a copy.
    """
    first = read(paths[0])
    words = _split(paths[0].name)[0]
    numbers = [numbers_in(path.name) for path in paths]
    values = [sorted(set(column)) for column in zip(*numbers, strict=True)]
    varying = [index for index, taken in enumerate(values) if len(taken) > 1]
    columns = [[each[index] for each in numbers] for index in varying]
    if all(a < b for column in columns for a, b in pairwise(column)):
        varying = varying[:1]  # a depth or a time of day beside the running number
    labels = [re.split(r"[^a-z]", words[index].rstrip("_- ="))[-1] for index in varying]
    axes = "".join(_AXIS_WORDS.get(label, "Z") for label in labels)
    if _FIELD_WORDS.intersection(labels):
        raise UserError(
            f"{paths[0].name} to {paths[-1].name} are named as fields: give their --grid (or use "
            "the Mosaic widget), stain each by itself, or rename them if they are planes."
        )
    if len(set(axes + first.axes)) < len(axes + first.axes) or len(set(numbers)) < len(paths):
        raise UserError(
            f"The numbers in {paths[0].name} to {paths[-1].name} do not give each file one place "
            "in a stack: number them 1, 2, 3, or for the tiles of a mosaic give their --grid."
        )
    counts = [len(values[index]) for index in varying]
    if math.prod(counts) != len(paths):
        raise UserError(
            f"{paths[0].parent} has {len(paths)} files where their numbers call for "
            f"{math.prod(counts)}: add the missing ones."
        )
    if "Z" in axes:
        check_no_gap(values[varying[axes.index("Z")]], paths[0].parent)
    check_size((*counts, *first.shape), first.data.dtype, paths[0].parent)
    channels = first.channels
    if "C" in axes:
        at = axes.index("C")
        channels = tuple(f"{labels[at]}{number}" for number in values[varying[at]])
    planes = [partial(_read_like, read, path, first.shape, first.data.dtype) for path in paths]
    data = load(_Files(planes, counts, first.data), axes + first.axes)
    return first.replace(data=data, axes=axes + first.axes, channels=channels, name=name)


def numbers_in(name: str) -> tuple[int, ...]:
    return _split(name)[1]


def _split(name: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    parts = re.split(r"([0-9]+)", re.sub(r"\.tiff$", ".tif", name.lower()))
    return tuple(parts[::2]), tuple(map(int, parts[1::2]))


def _letters(path: Path) -> str:
    return "".join(filter(str.isalpha, path.name.lower()))


def check_no_gap(numbers: Iterable[int], folder: Path) -> None:
    """A missing plane would put every later one at the wrong depth."""
    pairs = list(pairwise(numbers))
    step = min(after - before for before, after in pairs)
    for before, after in pairs:
        if after - before != step:
            raise UserError(
                f"The planes in {folder} jump from number {before} to {after}: "
                "add the missing ones, or number the files evenly."
            )


class _Files(Stack):
    def fill(self, number: int, out: np.ndarray) -> None:
        out[...] = self.parts[number](out)  # NumPy skips copying an array to itself


def _read_like(
    read: Callable[..., Image], path: Path, shape: tuple[int, ...], dtype: object, out: Array = None
) -> Array:
    data = read(path, out=out).data
    if data.shape != shape or data.dtype != dtype:
        raise UserError(
            f"{path} is {data.shape} of {data.dtype}, but the first of its series is {shape} of "
            f"{dtype}: move it out of the folder."
        )
    return data
