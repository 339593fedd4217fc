"""Compensating, staining, cutting and filming a small stack, and one of the paper's size."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from published import published_seconds
from scipy import ndimage, optimize
from timing import Row, best_time

import napari_virtual_histology as nvh
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.srs.depth import estimate_compensation, stack_source
from napari_virtual_histology.volume import Cut, Volume, make_block, movies, section, slab
from napari_virtual_histology.volume.movies import FRAMES_PER_SECOND


def decaying(planes, side):
    phantom = srs_phantom((5, side, side), 0.354, seed=93)
    dark = np.array(phantom.dark, np.float32)[:, None, None]
    data = np.empty((2, planes, side, side), np.uint16)
    for z in range(planes):
        data[:, z] = (phantom.image.data[:, z % 5] - dark) * np.float32(np.exp(-z / 80)) + dark
    return phantom.image.replace(data=data)


def fit_plane_means(stack):
    for means in stack.data.mean(axis=(2, 3)):
        optimize.curve_fit(
            lambda z, a, length, dark: a * np.exp(-z / length) + dark,
            np.arange(len(means)),
            means,
            (means[0], 50, 0),
        )


def interpolate(volume, cut, shape):
    pixels = (np.moveaxis(np.indices(shape), 0, -1) - np.array(shape) / 2) * volume.spacing[1]
    voxels = np.moveaxis((cut.point + pixels @ cut.frame[1:]) / volume.spacing, -1, 0)
    return [ndimage.map_coordinates(volume.data[..., c], voxels, order=1) for c in range(3)]


def mix(planes):
    return (256 * np.exp(np.log((planes + np.float32(1)) / 256).mean(axis=0)) - 1).astype(np.uint8)


def rows(planes, side):
    stack, size = decaying(planes, side), f"{planes} × {side}²"
    source = stack_source(stack)
    yield Row(
        f"Fitting the decay of {size}",
        best_time(lambda: estimate_compensation(source)),
        "NumPy plane means and SciPy curve_fit",
        best_time(lambda: fit_plane_means(stack)),
    )
    nvh.stain(stack.plane(0))
    stained = []
    staining = best_time(lambda: stained.append(nvh.stain(stack)), repeats=1)
    yield Row(
        f"Staining {size}, compensation included",
        staining,
        f"published pipeline, one plane × {planes}",
        planes * published_seconds((side, side)),
    )
    volume = Volume.of(stained[0])
    cut = Cut.through(volume, 0.5, 50, 30)
    shape = section(volume, cut).shape[:2]
    yield Row(
        "An oblique section of it",
        best_time(lambda: section(volume, cut)),
        "SciPy map_coordinates",
        best_time(lambda: interpolate(volume, cut, shape)),
    )
    yield Row(
        "A 40 µm slab of it",
        best_time(lambda: slab(volume, 8, 40)),
        "NumPy",
        best_time(lambda: mix(volume.data[4:14])),
    )
    block = make_block(volume)
    seconds = best_time(lambda: make_block(volume), 1)
    yield Row("Its 3D block, with the tissue outlined", seconds, "staining it", staining)
    with tempfile.TemporaryDirectory() as folder:
        for name, film, shown in (
            ("fly-through", movies.fly_through, volume),
            ("turntable", movies.turntable, block),
        ):
            path, frames = Path(folder, f"{name}.mp4"), []
            job = partial(film, shown, path, progress=lambda n, _, seen=frames: seen.append(n))
            seconds = best_time(job, 1)
            yield Row(f"A {name} of it", seconds, "playing it", len(frames) / FRAMES_PER_SECOND)


def run():
    yield from rows(16, 512)
    yield from rows(125, 1024)
