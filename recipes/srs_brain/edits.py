"""Putting nuclei into real SRS images, and taking them out."""

import numpy as np
from scipy.ndimage import gaussian_filter as smooth


def wobble(rng, shape, sigma):
    field = smooth(rng.standard_normal(shape), sigma)
    return field / field.std()


def radius_map(shape, row, column, long, short, degrees):
    """The distance from an ellipse's centre, 1 on its outline."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = (x - column) * cos + (y - row) * sin, (y - row) * cos - (x - column) * sin
    return np.hypot(along / long, across / short)


def paste_nuclei(signal, taken, um, rng, count, radii=(1.8, 3.3)):
    """Holes in the lipid, where there is cytoplasm. Returns the image, their mask and centres."""
    shape = signal.shape[1:]
    cytoplasm = np.argwhere(smooth(signal[0], 2 / um) > 0.95)
    rough = 0.07 * wobble(rng, shape, 1.5 / um)
    radius, kept, protein = np.full(shape, 9.0), np.ones(shape), np.ones(shape)
    centres, taken = [], taken.copy()
    for centre in cytoplasm[rng.integers(len(cytoplasm), size=3 * count)]:
        if len(centres) == count or taken[*centre]:
            continue
        size, stretch = rng.uniform(*radii) / um, rng.uniform(1, 1.45)
        own = (
            radius_map(shape, *centre, size * stretch, size / stretch, rng.uniform(0, 180)) + rough
        )
        if not taken[own < 1.2].any():
            near = own < radius
            kept[near], protein[near] = rng.uniform(0.55, 0.8), rng.uniform(0.9, 1.5)
            radius, taken = np.minimum(radius, own), taken | (own < 1)
            centres.append(centre)
    mask = radius < 1
    inside = smooth(mask.astype(float), rng.uniform(0.3, 0.7) / um)
    # A nucleus has none of the granules of the cytoplasm, but has its noise.
    coarse, fine = smooth(signal, (0, 2 / um, 2 / um)), smooth(signal, (0, 0.7, 0.7))
    calm = coarse + 0.35 * (fine - coarse) + 0.8 * (signal - fine).clip(-0.25, 0.25)
    return signal + inside * (calm * [kept, protein] - signal), mask, np.array(centres)


def transplant(source, origin, target, place, reach=22):
    """Copy a disc of about `reach` pixels, brought to the brightness of its new surroundings."""
    patch, old = (
        a[:, y - reach : y + reach, x - reach : x + reach]
        for a, (y, x) in ((source, origin), (target, place))
    )
    radius = radius_map(patch.shape[1:], reach, reach, reach, reach, 0)
    rim = radius > 0.8
    patch = (
        patch + (np.median(old[:, rim], axis=1) - np.median(patch[:, rim], axis=1))[:, None, None]
    )
    old += np.clip((1 - radius) / 0.3, 0, 1) * (patch.clip(0) - old)
