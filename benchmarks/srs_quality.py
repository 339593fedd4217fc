"""How true and how steady an SRS model is: ``python benchmarks/srs_quality.py [MODEL]``.

Scores are on images that training never saw. With ``--select`` they are on the planes set aside for
choosing between models, and the check images stay unseen. Realism needs ``transformers``.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from scores import grid_scores, print_scores
from skimage.transform import resize
from timing import real_data

import napari_virtual_histology as nvh
from napari_virtual_histology.analysis.nuclei import find_nuclei, match_nuclei, nucleus_f1
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.staining.tints import GLASS

sys.path.append(str(Path(__file__).parents[1] / "recipes" / "srs_brain"))
import sources
from edits import paste_nuclei, radius_map, transplant

UM = sources.BRAIN_PIXEL


class Bench:
    def __init__(self, model, select):
        self.data, self.model, self.select = real_data(), model, select
        planes = list(sources.brain_planes(self.data, "stack" if select else "check"))
        planes = [pair for pair in planes[-sources.SELECTION_PLANES :] if pair[1]]
        self.planes = [plane.data.astype(np.float32) for plane, _ in planes]
        self.published = [published.data for _, published in planes]
        self.stains = [self.stain(plane) for plane in self.planes]
        self.fields = sources.TRAINING_FIELDS if select else sources.CHECK_FIELDS
        self.rng = np.random.default_rng(0)

    def stain(self, data, um=UM):
        return nvh.stain(nvh.Image(data, "CYX", um, channels=nvh.srs.UNMIXED), self.model).data

    def score_agreement(self):
        pairs = zip(self.stains, self.published, strict=True)
        yield "nucleus F1 against the published stain", np.mean([nucleus_f1(*p, UM) for p in pairs])

    def score_realism(self):
        from realism import kernel_distance_to, patches

        real = sources.paraffin_tiles(
            self.data, sources.TRAINING_SLIDES if self.select else sources.CHECK_SLIDES
        )
        distance = kernel_distance_to(patches([(t.data, t.pixel_size[0]) for t in real], 112))
        for what, stains in {
            "kernel distance to real H&E": self.stains,
            "the same for the published stain": self.published,
        }.items():
            yield what, distance(patches([(rgb, UM) for rgb in stains], 150))

    def score_droplets(self):
        holes, nuclei = [], []
        for plane, before in zip(self.planes, self.stains, strict=True):
            places, pasted = self._free_places(before, 30, 14), plane.copy()
            for place in places:
                radius = 10 ** self.rng.uniform(0, 1) / UM
                inside = ndimage.gaussian_filter(1.0 * _disc(plane, place, radius), 0.7)
                pasted += inside * (np.reshape([255, 15], (2, 1, 1)) - pasted)
            after = self.stain(pasted)
            holes += [after[y, x].min() > 200 for y, x in places]
            nuclei += _has_nucleus(after, places)
        yield f"droplets of 2–20 µm that become holes (of {len(holes)})", np.mean(holes)
        yield "droplets that become nuclei", np.mean(nuclei)

    def score_edits(self):
        """Swap a nucleus that both stains agree on with a spot of cytoplasm, in the SRS."""
        appear, vanish, far = [], [], []
        for plane, before, published in zip(self.planes, self.stains, self.published, strict=True):
            found = find_nuclei(published, UM)
            lone = [p for p in found if np.sort(np.hypot(*(found - p).T))[1] * UM > 12]
            lone = [p for p in lone if p.min() > 30 and p.max() < 990]
            lone = np.array(lone)[_has_nucleus(before, lone)]
            places, edited = self._free_places(before, 25, 11)[: len(lone)], plane.copy()
            lone = self.rng.permutation(lone)[: len(places)]
            for nucleus, place in zip(lone, places, strict=True):
                transplant(plane, nucleus, edited, place)
                transplant(plane, place, edited, nucleus)
            after = self.stain(edited)
            appear += _has_nucleus(after, places)
            vanish += [not there for there in _has_nucleus(after, lone)]
            transplant(plane, lone[0], edited := plane.copy(), places[0])
            change = np.abs(self.stain(edited).astype(int) - before)
            far.append(change[~_disc(plane, places[0], 50 / UM)].max())
        yield f"pasted nuclei that appear (of {len(appear)})", np.mean(appear)
        yield "painted-out nuclei that vanish", np.mean(vanish)
        yield "largest change 50 µm away, in grey levels", max(far)

    def score_blood(self):
        reds = []
        for ours, published in zip(self.stains, self.published, strict=True):
            red, _, blue = ndimage.uniform_filter(published.astype(float), (9, 9, 1)).transpose(
                2, 0, 1
            )
            reds.append(_is_pink_or_red(ours)[red > blue + 50])
        yield "blood in the published stain that is pink or red", np.concatenate(reds).mean()
        phantom = srs_phantom(1024, seed=7)
        ours = nvh.stain(phantom.image, self.model).data
        yield "phantom vessels that are pink or red", _is_pink_or_red(ours)[phantom.vessels].mean()

    def score_disturbances(self):
        y, x = np.ogrid[-1:1:1024j, -1:1:1024j]

        def rescaled(um, plane):
            side = round(1024 * UM / um)
            rgb = self.stain(resize(plane, (2, side, side), order=3), 1024 * UM / side)
            return resize(rgb, (1024, 1024, 3), order=1, preserve_range=True)

        def noisier(plane):
            noise = (plane - ndimage.median_filter(plane, (1, 3, 3))).std((1, 2), keepdims=True)
            return plane + 3**0.5 * noise * self.rng.standard_normal(plane.shape)

        changes = {
            "protein ×0.5": lambda p: p * np.reshape([1, 0.5], (2, 1, 1)),
            "protein ×2": lambda p: p * np.reshape([1, 2], (2, 1, 1)),
            "unmixing factor −0.15": lambda p: np.stack([p[0], p[1] + 0.15 * p[0]]),
            "unmixing factor +0.15": lambda p: np.stack([p[0], p[1] - 0.15 * p[0]]),
            "noise doubled": noisier,
            "blur of 0.5 µm": lambda p: ndimage.gaussian_filter(p, (0, 0.5 / UM, 0.5 / UM)),
            "corners 30% darker": lambda p: p * (1 - 0.15 * (y**2 + x**2)),
        }
        jobs = {f"{um} µm pixels": partial(rescaled, um) for um in (0.25, 0.7, 1.0)}
        jobs |= {name: lambda p, f=f: self.stain(f(p)) for name, f in changes.items()}
        jobs["flip"] = lambda p: self.stain(p[..., ::-1])[:, ::-1]
        jobs["quarter turn"] = lambda p: np.rot90(self.stain(np.rot90(p, 1, (1, 2))), -1)
        for n in (1, 3):
            jobs[f"shift of {n} px"] = lambda p, n=n: self.stain(
                np.pad(p, ((0, 0), (n, 0), (n, 0)), "symmetric")
            )[n:, n:]
        for name, job in jobs.items():
            pairs = zip(self.planes, self.stains, strict=True)
            yield f"F1 after: {name}", np.mean([nucleus_f1(job(p), rgb, UM) for p, rgb in pairs])

    def score_grid(self):
        grey = np.mean([self.stain(resize(p, (2, 720, 720)), 0.5) for p in self.planes], (0, 3))
        yield from grid_scores(grey)

    def score_fresh(self):
        scores, found = [], []
        for number in self.fields:
            field, marked = sources.gastric_field(self.data, number), sources.gastric_nuclei(number)
            um, marked = field.pixel_size[0], marked[:, :2]
            nuclei = find_nuclei(nvh.stain(field, self.model).data, um)
            scores.append(match_nuclei(nuclei, marked, um).f1)
            signal = nvh.srs.unmix(field)
            signal = signal.data / np.reshape(nvh.srs.measure_levels(signal), (2, 1, 1))
            taken = np.any([_disc(signal, place, 6 / um) for place in (*marked, *nuclei)], axis=0)
            pasted, _, centres = paste_nuclei(signal, taken, um, self.rng, 60, radii=(2, 3))
            found += _has_nucleus(self.stain(pasted, um), centres, um)
        yield "gastric F1 against model-labelled nuclei", np.mean(scores)
        yield (
            f"4–6 µm nuclei pasted into gastric fields and found (of {len(found)})",
            np.mean(found),
        )

    def score_phantoms(self):
        for name, options in {
            "fresh": {"look": "fresh"},
            "brain": {},
            "dense tumour": {"nuclei_per_mm2": 7000},
            "white matter": {"nuclei_per_mm2": 300},
            "nearly empty": {"glass": 0.95},
        }.items():
            phantom = srs_phantom(768, seed=11 + self.select, **options)
            rgb = nvh.stain(phantom.image, self.model).data
            yield f"phantom F1: {name}", match_nuclei(find_nuclei(rgb, 0.5), phantom.nuclei, 0.5).f1
        empty = ndimage.distance_transform_edt(~phantom.tissue) > 20
        yield "its empty pixels that are not glass", (rgb[empty] != GLASS).any(axis=1).mean()

    def score_crops(self):
        side, casts, scores = round(100 / UM), [], []
        for y, x in np.ndindex(3, 3):
            part = np.s_[y * 360 : y * 360 + side, x * 360 : x * 360 + side]
            alone, within = self.stain(self.planes[0][:, *part]), self.stains[0][part]
            casts.append(np.abs(alone.mean((0, 1)) - within.mean((0, 1))).max())
            scores.append(nucleus_f1(alone, within, UM))
        yield "100 µm crops: mean colour cast, in grey levels", np.mean(casts)
        yield "100 µm crops: F1 against the whole plane", np.mean(scores)

    def _free_places(self, rgb, count, clearance):
        """Spots of ordinary cytoplasm, `clearance` µm from any nucleus and well apart."""
        nuclei, places = find_nuclei(rgb, UM), []
        green = ndimage.uniform_filter(rgb[..., 1], 25)
        for place in self.rng.integers(40, 984, (3000, 2)):
            apart = all(np.hypot(*(place - other)) * UM > 28 for other in places)
            if (
                apart
                and np.hypot(*(nuclei - place).T).min() * UM > clearance
                and 105 < green[*place] < 160
            ):
                places.append(place)
        return np.array(places[:count])


def _disc(plane, centre, radius):
    return radius_map(plane.shape[1:], *centre, radius, radius, 0) < 1


def _has_nucleus(rgb, places, um=UM):
    nuclei = find_nuclei(rgb, um)
    return [bool((np.hypot(*(nuclei - place).T) * um < 3).any()) for place in places]


def _is_pink_or_red(rgb):
    return (rgb[..., 0] > 170) & (rgb[..., 0] > rgb[..., 2])


if __name__ == "__main__":
    print_scores(Bench, "srs-brain", __doc__)
