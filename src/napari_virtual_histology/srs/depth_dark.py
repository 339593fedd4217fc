"""The dark level of a raw z-stack that shows no glass."""

import numpy as np

from ..image import Image

_FEWEST = 8  # planes
_MOST = (48, 96, 96)  # planes, rows and columns that are read
_FALLS = np.geomspace(0.7, 20, 200)  # decay lengths that the stack may span


def dark_from_decay(image: Image) -> np.ndarray | None:
    """The CH₂ and CH₃ counts that the signal decays toward: ``dark + A · exp(−z / length)``.

    None unless both channels follow one such curve closely enough to place its floor within a
    tenth of the fall.
    """
    if image.sizes.get("Z", 1) < _FEWEST:
        return None
    every = [
        slice(None, None, -(-n // most)) for n, most in zip(image.shape[1:], _MOST, strict=True)
    ]
    levels = np.asarray(image.data[:, *every]).mean(axis=(2, 3), dtype=float).T
    levels = levels[levels[:, 0].argmax() :]
    if len(levels) < _FEWEST:
        return None
    depth = np.linspace(0, 1, len(levels))
    # Flicker scales with the signal, so the dim planes count for more.
    weights = 1 / (levels[:, 0] - levels[:, 0].min() + 0.2 * np.ptp(levels[:, 0]) + 1e-12)
    curves = np.stack(np.broadcast_arrays(1, np.exp(-np.outer(_FALLS, depth))), axis=-1)
    curves, scaled = curves * weights[:, None], levels * weights[:, None]
    fits = np.linalg.pinv(curves) @ scaled
    misfit = ((curves @ fits - scaled)[..., 0] ** 2).sum(axis=1)  # CH₂ varies less with the tissue
    best = int(misfit.argmin())
    dark, amplitude = fits[best]
    plausible = fits[misfit <= misfit[best] * (1 + 4 / len(levels)), 0, 0]  # two standard errors
    if best == 0 or np.ptp(plausible) > 0.2 * amplitude[0] or amplitude.min() <= 0:
        return None
    return dark
