"""Make the targets of the shipped network from its teacher: ``distil.py WORK TEACHER``.

The teacher's stains of one plane, turned and shifted, share the look that it learned from real H&E.
They differ in the noise with which it fooled its critic, so their mean is truer than any of them.
"""

import shutil
import sys
from pathlib import Path

import gather
import numpy as np
from edits import smooth, transplant
from scipy import ndimage
from scipy.spatial import KDTree
from simulate import COUNT, paint, write

from napari_virtual_histology import read, srs, stain
from napari_virtual_histology.analysis.nuclei import find_nuclei
from napari_virtual_histology.phantoms.srs_canvas import thin_out
from napari_virtual_histology.staining.tints import GLASS
from napari_virtual_histology.training.srs_data import PIXEL_SIZE


def mean_stain(plane, teacher):
    """Over all flips and quarter turns, each at two of the network's pixel phases."""
    stains = []
    for n, (down, across) in enumerate(np.ndindex(4, 4)):
        flip, down, across = (1, -1)[n % 8 // 4], down + 4 * (n % 2), across + 4 * (n // 8)
        moved = np.pad(plane.data, ((0, 0), (down, 0), (across, 0)), "symmetric")
        rgb = stain(plane.replace(data=np.rot90(moved[:, ::flip], n, (1, 2))), teacher).data
        stains.append(np.rot90(rgb, -n)[::flip][down:, across:])
    return np.mean(stains, axis=0)


def crisper(rgb):
    """Give back the fine contrast that averaging takes, mostly to the eosin."""
    fine, coarse = (smooth(1.0 * rgb, (sigma, sigma, 0)) for sigma in (0.5, 3))
    return (rgb + (0.05, 0.65, 0.45) * (fine - coarse)).clip(0, max(GLASS)).astype(np.uint8)


def with_seen_outlines(signal, painted, taught):
    """`painted` again, with the teacher's outline for each labelled nucleus that it found.

    An ellipse only roughly fits its nucleus, and a network that is held to it draws a blur.
    """
    labelled, seen = (smooth(1.0 * rgb[..., 0], 0.8) < 158 for rgb in (painted, taught))
    seen &= ndimage.binary_dilation(labelled, iterations=3)
    parts, count = ndimage.label(labelled)
    found = ndimage.mean(seen, parts, np.arange(count + 1)) > 0.35
    seen = ndimage.binary_dilation(ndimage.binary_opening(seen))  # it draws them a little small
    return paint(signal, seen | (labelled & ~found[parts]))


def edited_pair(work, seed, side=360, reach=16):
    """Part of a real brain plane and its target, with nuclei copied about or painted out."""
    rng = np.random.default_rng(seed)
    file = rng.choice(sorted((work / "brain").glob("*.png")))
    plane, rgb = srs.unmix(read(file)), read(work / "distilled" / file.name).data
    signal = plane.data / np.reshape(srs.measure_levels(plane), (2, 1, 1))
    top, left = rng.integers(len(rgb) - side, size=2)
    part = np.s_[top : top + side, left : left + side]
    source, rgb = np.concatenate([signal, rgb.transpose(2, 0, 1)])[:, *part], rgb[part]
    nuclei, spots = find_nuclei(rgb, PIXEL_SIZE), rng.integers(side, size=(3000, 2))
    spots = spots[KDTree(nuclei).query(spots)[0] > 1.2 * reach]
    plain = (smooth(source[2] - source[4], 6) < 35) & (smooth(source[3], 6) < 165)
    nuclei, spots = (
        points[plain[*points.T] & (points.min(1) >= reach) & (points.max(1) <= side - reach)]
        for points in (nuclei, thin_out(spots, 0.6 * reach))
    )
    origins, places = (nuclei, thin_out(spots, 1.2 * reach)) if seed % 2 else (spots, nuclei)
    pair = source.copy()
    for place in places[rng.random(len(places)) < rng.uniform(0.6, 1.1)]:
        transplant(source, rng.choice(origins), pair, place, reach)
    return pair[:2], pair[2:].clip(0, 255).astype(np.uint8).transpose(1, 2, 0)


if __name__ == "__main__":
    work, teacher = map(Path, sys.argv[1:])
    for file in sorted((work / "brain").glob("*.png")):
        rgb = mean_stain(srs.unmix(read(file, pixel_size=PIXEL_SIZE)), teacher)
        gather.save(crisper(gather.with_red_blood(rgb)), work / "distilled" / file.name)
    for seed in range(COUNT):
        field = read(work / "fresh" / f"fresh{seed}.ome.tif", pixel_size=PIXEL_SIZE)
        painted = read(work / "painted" / f"fresh{seed}.png").data
        target = with_seen_outlines(field.data, painted, mean_stain(field, teacher))
        gather.save(target, work / "distilled" / f"fresh{seed}.png")
        shutil.copy(work / "painted" / f"phantom{seed}.png", work / "distilled")
        write(work, "edited", "distilled", edited_pair, seed)
