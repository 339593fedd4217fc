"""Make the pairs for which no published stain exists: ``simulate.py WORK``.

``fresh`` holds the real gastric fields, warped, with more nuclei pasted in. ``phantom`` holds
simulated fresh and brain tissue, from sparse to crowded. In both, the target is painted from the
known nuclei and the image's own texture.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import gather
import numpy as np
import sources
import tifffile
from edits import paste_nuclei, radius_map, smooth, wobble
from scipy import ndimage

from napari_virtual_histology import srs
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.staining.tints import GLASS, STANDARD
from napari_virtual_histology.training.srs_data import PIXEL_SIZE

#: Phantom seeds start here, clear of those that tests and benchmarks use.
FIRST_SEED = 1_000_000
COUNT = 150
NUCLEUS, CYTOPLASM, COLLAGEN, BLOOD = np.log(
    np.divide(GLASS, [STANDARD.nucleus, STANDARD.cytoplasm, (228, 138, 190), gather.BLOOD])
)


def paint(signal, nuclei, blood=None):
    """H&E at the model's pixel size, for lipid and protein in units of their medians."""
    lipid, protein = smooth(signal, (0, 0.6, 0.6))
    total = (0.65 * lipid + 0.35 * protein).clip(0)
    grain = (total - smooth(total, 1.5)) / (smooth(total, 3) + 0.3)
    forms = (smooth(total, 1.2) - smooth(total, 6)) / (smooth(total, 3) + 0.3)
    forms *= np.clip(1 - 3 * smooth(nuclei.astype(float), 2), 0, 1)  # or nuclei get pale haloes
    detail = np.tanh(0.4 * grain / grain.std() + 0.3 * forms / forms.std())
    eosin = np.clip((smooth(total, 1) - 0.3) / 0.45, 0, 1) * (
        0.9 + 0.1 * total.clip(0, 2) + 0.65 * detail
    )
    cellular = np.clip((smooth(lipid, 4) - 0.7) / 0.5, 0, 1)[..., None]
    density = eosin[..., None] * (
        cellular * (CYTOPLASM + 0.06 * NUCLEUS) + (1 - cellular) * COLLAGEN
    )
    if blood is not None:
        share = smooth(blood.astype(float), 1)[..., None]
        density += share * (BLOOD * (1 + 0.4 * detail[..., None]) - density)
    share = np.clip(2 * smooth(nuclei.astype(float), 0.9) - 0.6, 0, 1)[..., None]
    density += share * (NUCLEUS * (0.92 + 0.5 * detail[..., None]) - density)
    return (GLASS * np.exp(-density)).clip(0, 255).astype(np.uint8)


def fresh_pair(work, seed):
    rng = np.random.default_rng(seed)
    number = sources.TRAINING_FIELDS[seed % len(sources.TRAINING_FIELDS)]
    with np.load(work / f"gastric{number}.npz") as field:
        signal, um = field["signal"].astype(float), float(field["um"])
    shape = signal.shape[1:]
    radii = np.min([radius_map(shape, *row) for row in sources.gastric_nuclei(number)], axis=0)
    signal, pasted, _ = paste_nuclei(signal, radii < 1, um, rng, int(130 * rng.random() ** 2) + 1)
    signal *= np.exp(0.1 * wobble(rng, shape, 12 / um))
    down, across = PIXEL_SIZE / um * rng.uniform(0.82, 1.15, 2)
    grid = np.mgrid[0 : shape[0] : down, 0 : shape[1] : across]
    grid += [3 * wobble(rng, grid.shape[1:], 14) for _ in range(2)]
    *signal, nuclei = (
        ndimage.map_coordinates(smooth(layer, 0.4), grid, order=1, mode="mirror")
        for layer in (*signal, (pasted | (radii < 0.95)).astype(float))
    )
    return np.array(signal), paint(np.array(signal), nuclei > 0.5)


def phantom_pair(work, seed):
    rng = np.random.default_rng(seed)
    phantom = srs_phantom(
        320,
        PIXEL_SIZE,
        seed=FIRST_SEED + seed,
        look=("fresh", "brain")[seed % 2],
        glass=rng.choice([0, 0.1]),
        nuclei_per_mm2=100 + 7000 * rng.random() ** (1, 2.5)[seed % 2],
    )
    image = srs.unmix(phantom.image)
    signal = image.data / np.reshape(srs.measure_levels(image), (2, 1, 1))
    return signal, paint(signal * ~phantom.droplets, phantom.nucleus_mask, phantom.vessels)


def write(work, kind, targets, make, seed):
    signal, target = make(work, seed)
    (work / kind).mkdir(exist_ok=True)
    metadata = {"axes": "CYX", "Channel": {"Name": list(srs.UNMIXED)}}
    path = work / kind / f"{kind}{seed}.ome.tif"
    tifffile.imwrite(path, signal.astype(np.float32), metadata=metadata)
    gather.save(target, work / targets / f"{kind}{seed}.png")


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        for kind, make in {"fresh": fresh_pair, "phantom": phantom_pair}.items():
            list(pool.map(partial(write, Path(sys.argv[1]), kind, "painted", make), range(COUNT)))
