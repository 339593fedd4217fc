"""OCT: staining a volume, its surface, focus stitching and Macenko normalisation."""

import numpy as np
import torch
import torchstain
from scipy import ndimage
from timing import Row, best_time
from torch.nn import functional as F

import napari_virtual_histology as nvh
from napari_virtual_histology.models.model import build_network
from napari_virtual_histology.oct.focus import MIN_WEIGHT, focus_weights
from napari_virtual_histology.phantoms.oct import scan_skin
from napari_virtual_histology.phantoms.skin import Skin
from napari_virtual_histology.phantoms.skin_he import paint_he
from napari_virtual_histology.training.pix2pix import CARDS


def staining(count):
    """Each B-scan is one of the paper's crops. Its baseline is given no surface or mask to find."""
    volume = scan_skin(Skin(3), np.arange(1024.0), np.arange(1.0 * count), np.arange(-100, 412.0))
    resnet = build_network(CARDS["paper"].architecture, inputs=3).eval()

    @torch.inference_mode()
    def paper():
        for bscan in volume.data[:4]:
            squeezed = F.interpolate(torch.tensor(bscan)[None, None], (256, 256), mode="area")
            rgb = resnet(squeezed.expand(1, 3, 256, 256) / 20)
            (F.interpolate(rgb, bscan.shape, mode="bilinear") * 127.5 + 128).byte()

    ours = best_time(lambda: nvh.stain(volume, device="cpu"))
    size, theirs = f"{count} OCT B-scans of 1024 × 512", count / 4 * best_time(paper)
    yield Row(f"Stain {size}", ours, "ResNet-9 by slice", theirs)
    yield Row(
        "Find their surface",
        best_time(lambda: nvh.oct.find_surface(volume)),
        "SciPy, steepest Gaussian gradient",
        best_time(lambda: ndimage.gaussian_filter(volume.data, (0, 4, 8), (0, 1, 0)).argmax(1)),
    )


def stitching(count):
    volume = np.random.default_rng(0).normal(-5, 5, (4, 1024, 500)).astype(np.float32)
    image, depths = nvh.Image(volume, "ZYX", (1, 1.4, 1)), np.arange(count) * 15.0
    tiles = [nvh.oct.Tile(lambda: image, depth) for depth in depths]

    def with_scipy():
        weights = np.pad(focus_weights(1024, 400), (0, 504))
        sums, total = np.zeros((4, len(weights), 500), np.float32), np.zeros(len(weights))
        for shift in depths / 1.4:
            weighted = np.pad(10 ** (volume / 20), ((0, 0), (0, 504), (0, 0))) * weights[:, None]
            for plane, values in zip(sums, weighted, strict=True):
                plane += ndimage.shift(values, (shift, 0), order=1)
            total += ndimage.shift(weights, shift, order=1)
        return 20 * np.log10(sums / np.where(total < MIN_WEIGHT, np.nan, total)[:, None])

    ours = best_time(lambda: nvh.oct.stitch_focus(tiles, 400))
    theirs = best_time(with_scipy, 1)
    return Row(f"Focus-stitch {count} volumes", ours, "scipy.ndimage.shift", theirs)


def macenko(width):
    labels = Skin(0).labels(np.arange(width), 0, np.arange(-100, 412)[:, None])
    rgb = paint_he(labels, 1, np.random.default_rng(0))
    tensor = torch.from_numpy(rgb).permute(2, 0, 1)
    peers = {"numpy": rgb, "torch": tensor}
    theirs = min(
        best_time(
            lambda name=name, image=image: torchstain.normalizers.MacenkoNormalizer(name).normalize(
                image, stains=False
            )
        )
        for name, image in peers.items()
    )
    ours = best_time(lambda: nvh.oct.normalise_stain(rgb))
    return Row(f"Macenko, {width} × 512", ours, "torchstain, faster backend", theirs)


def run():
    for bscans, volumes, width in ((4, 8, 1024), (32, 48, 8192)):
        yield from (*staining(bscans), stitching(volumes), macenko(width))
