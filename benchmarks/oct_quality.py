"""How true and how steady an OCT model is: ``python benchmarks/oct_quality.py [MODEL]``.

With ``--select`` the phantoms have other seeds, for choosing between models, and the real pair
stays unseen. Realism needs ``transformers``.
"""

import sys
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
import torch
from scipy import ndimage
from scores import grid_scores, print_scores
from skimage.transform import resize
from timing import real_data

import napari_virtual_histology as nvh
from napari_virtual_histology.phantoms.oct import NOISE_FLOOR_DB
from napari_virtual_histology.phantoms.skin import Tissue
from napari_virtual_histology.phantoms.skin_he import epidermis_overlap, stained_epidermis
from napari_virtual_histology.staining.oct import MASKED

sys.path += [str(Path(__file__).parents[1] / name) for name in ("recipes", "recipes/srs_brain")]
from gather import resampled
from oct_skin_pairs import PIXEL_UM, load_quilt, simulate_pair

# Model-labelled outlines on sample_histology.jpg, as x, y, x, y, …: the top of the corneum, and the
# top of the living epidermis, which reaches the authors' mask everywhere.
# fmt: off
SURFACE = (0, 212, 100, 178, 190, 155, 222, 130, 228, 90, 290, 108, 345, 128, 400, 132, 480, 119,
           600, 121, 660, 140, 760, 148, 900, 143, 1024, 122)
LIVING = (0, 270, 100, 226, 222, 184, 290, 238, 370, 278, 450, 305, 510, 305, 535, 270, 505, 222,
          420, 164, 500, 154, 620, 164, 690, 196, 830, 194, 890, 228, 935, 226, 985, 184, 1024, 174)
# fmt: on


class Bench:
    def __init__(self, model, select, micrograph=None):
        self.model, self.select = model, select
        quilt = load_quilt(micrograph or real_data() / "he-skin" / "skin.jpg")
        pairs = [simulate_pair(quilt, 5000 + 1000 * select + n) for n in range(40)]
        scans, self.targets, self.labels = zip(*pairs, strict=True)
        self.scans = [scan.data for scan in scans]
        self.stains = [self.stain(scan) for scan in self.scans]

    def stain(self, scan, um=PIXEL_UM):
        return nvh.stain(nvh.Image(scan, "YX", um, channels=("oct",)), self.model).data

    def score_surfaces(self):
        """No model has a part in this."""
        errors = []
        for path in sorted((real_data() / "oct/bscans").glob("*.tif")):
            above = np.asarray(PIL.Image.open(path.with_name(f"{path.stem}_mask.png")).convert("L"))
            truth = len(above) - 1 - (above[::-1] > 0).argmax(axis=0)
            errors.append(np.abs(nvh.oct.find_surface(nvh.read(path)) - truth)[above.any(axis=0)])
        means = [np.nanmean(error) for error in errors]
        for name, of in (("least", np.min), ("median", np.median), ("greatest", np.max)):
            yield f"surface of {len(means)} real scans: {name} mean error, in px", of(means)
        yield "greatest 90th percentile", max(np.nanpercentile(error, 90) for error in errors)
        yield "columns with no surface", np.isnan(np.concatenate(errors)).sum()

    def score_phantoms(self):
        pairs = list(zip(self.stains, self.labels, strict=True))
        overlaps = [epidermis_overlap(rgb, labels, PIXEL_UM) for rgb, labels in pairs]
        yield f"epidermis Dice on {len(pairs)} unseen phantoms, mean", np.mean(overlaps)
        yield "the same, lowest", np.min(overlaps)
        above = [rgb[ndimage.distance_transform_edt(labels == 0) > 10] for rgb, labels in pairs]
        yield "gel over 20 µm from tissue that is stained", _is_tissue(np.vstack(above)).mean()

    def score_disturbances(self):
        rng = np.random.default_rng(0)

        def noisier(scan):
            noise = rng.exponential(10 ** (NOISE_FLOOR_DB / 10), scan.shape)
            return self.stain(10 * np.log10(10 ** (scan / 10) + noise))

        def rescaled(scan, zoom):
            rgb = self.stain(ndimage.zoom(scan, zoom, order=1), PIXEL_UM / zoom)
            return resize(rgb, (*scan.shape, 3), order=0, preserve_range=True)

        for name, job in {
            "1 µm pixels": lambda scan: rescaled(scan, 2),
            "4 µm pixels": lambda scan: rescaled(scan, 0.5),
            "6 dB more gain": lambda scan: self.stain(scan + 6),
            "noise doubled": noisier,
            "blur of 2 µm": lambda scan: self.stain(ndimage.gaussian_filter(scan, 1)),
            "mirror": lambda scan: self.stain(scan[:, ::-1])[:, ::-1],
            "shift of 3 px": lambda scan: self.stain(np.pad(scan, (3, 0), "symmetric"))[3:, 3:],
        }.items():
            pairs = zip(self.scans, self.stains, strict=True)
            yield f"epidermis Dice after: {name}", np.mean([_dice(job(s), rgb) for s, rgb in pairs])

    def score_grid(self):
        stains = np.array(self.stains)[:, :288, :432]
        shown = _is_tissue(stains)
        grey = stains.mean(axis=-1)
        yield from grid_scores(((grey - grey[shown].mean()) * shown).mean(axis=0) / shown.mean())

    def score_realism(self):
        from realism import kernel_distance_to, patches

        def in_tissue(pictures, masks):
            """Squares of 96 µm, coloured by the tissue of their own picture."""
            found = []
            for rgb, mask in zip(pictures, masks, strict=True):
                rgb = np.where(mask[..., None], rgb, 255).astype(np.uint8)
                squares = patches([(rgb, PIXEL_UM)], 48, 48, PIXEL_UM)
                found.append(squares[(squares[:, 1] < 0.85).float().mean((1, 2)) > 0.7])
            return torch.cat(found)

        slide = nvh.read(real_data() / "he-skin" / "cmu-1-small-region.svs")
        real = np.rot90(resampled(np.asarray(slide.data), slide.pixel_size[0], PIXEL_UM))
        distance = kernel_distance_to(in_tissue([real], [np.ones(real.shape[:2], bool)]))
        shown = [_is_shown(rgb) for rgb in self.stains[:12]]
        yield (
            "kernel distance to an unseen real slide",
            distance(in_tissue(self.stains[:12], shown)),
        )
        yield "the same for the training targets", distance(in_tissue(self.targets[:12], shown))

    def score_real_pair(self):
        if self.select:
            return
        folder = real_data() / "oct"
        rgb = nvh.stain(nvh.read(folder / "sample_OCT.jpg", pixel_size=1), self.model).data
        drawing = PIL.Image.new("L", (1024, 512))
        for label, outline in ((Tissue.CORNEUM, SURFACE), (Tissue.EPIDERMIS, LIVING)):
            PIL.ImageDraw.Draw(drawing).polygon([*outline, 1024, 512, 0, 512], fill=label)
        labels, shown = np.asarray(drawing), _is_shown(rgb)
        kept = (nvh.read(folder / "sample_histology.jpg").data.max(axis=-1) > 24) & (labels > 0)
        found, true = stained_epidermis(rgb, 1) & shown, (labels == Tissue.EPIDERMIS) & shown
        error = _is_tissue(rgb).argmax(axis=0) - (labels > 0).argmax(axis=0)
        yield "real pair: Dice outside the corneum", epidermis_overlap(rgb, labels, 1)
        yield "Dice with the corneum", 2 * (found & true).sum() / (found.sum() + true.sum())
        yield "median surface error, in µm", np.median(np.abs(error))
        yield "share of the authors' unmasked tissue that is stained", shown[kept].mean()


def _is_shown(rgb):
    return np.abs(rgb.astype(int) - MASKED).max(axis=-1) > 4


def _is_tissue(rgb):
    return (np.ptp(rgb, axis=-1) > 4) & (rgb[..., 1] < 200)


def _dice(rgb, other):
    """Of the stained epidermis, where neither picture is masked."""
    shown = _is_shown(rgb) & _is_shown(other)
    a, b = (stained_epidermis(picture, PIXEL_UM) & shown for picture in (rgb, other))
    return 2 * (a & b).sum() / max(a.sum() + b.sum(), 1)


if __name__ == "__main__":
    print_scores(Bench, "oct-skin", __doc__)
