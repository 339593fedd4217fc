"""The offset between two images taken one after the other."""

import numpy as np
from scipy import fft

_SIZE = 512
_REACH = 24


def measure_shift(block: np.ndarray) -> tuple[float, float]:
    """How far, in (rows, columns), ``block[1]`` must move to lie on ``block[0]``.

    This is the peak of the cross-correlation of band-passed images, to a tenth of a pixel. It is
    (0, 0) where the two share too little to tell, or lie within a quarter of a pixel.
    """
    if min(block.shape[1:]) < 2 * _REACH:
        return 0.0, 0.0
    crop = _busiest_crop(block).astype(np.float32)
    height, width = crop.shape[1:]
    crop -= crop.mean(axis=(1, 2), keepdims=True)
    crop *= np.outer(*(np.sqrt(np.hanning(n), dtype=np.float32) for n in (height, width)))
    f2 = np.add.outer(fft.fftfreq(height) ** 2, fft.rfftfreq(width) ** 2, dtype=np.float32)
    band = f2 * np.exp(-np.minimum(f2, 0.15) / 0.01)  # any less would be slow, subnormal numbers
    first, second = spectra = fft.rfft2(crop) * band
    cross = fft.irfft2(first * second.conj(), (height, width))
    power = np.abs(spectra) ** 2  # a half spectrum, whose first column alone has no twin
    own = (2 * power.sum(axis=(1, 2)) - power[..., 0].sum(axis=1)) / cross.size
    near = np.roll(cross, (_REACH, _REACH), (0, 1))[: 2 * _REACH + 1, : 2 * _REACH + 1]
    y, x = np.add(np.unravel_index(near[1:-1, 1:-1].argmax(), np.subtract(near.shape, 2)), 1)
    if near[y, x] <= max(0.3 * np.sqrt(own).prod(), 5 * near.std()):
        return 0.0, 0.0
    dy, dx = y - _REACH + vertex(near[y - 1 : y + 2, x]), x - _REACH + vertex(near[y, x - 1 :])
    return (0.0, 0.0) if np.hypot(dy, dx) < 0.25 else (round(float(dy), 1), round(float(dx), 1))


def _busiest_crop(block: np.ndarray) -> np.ndarray:
    height, width = block.shape[1:]
    crops = [
        block[:, y : y + _SIZE, x : x + _SIZE]
        for y in (0, max(height - _SIZE, 0))
        for x in (0, max(width - _SIZE, 0))
    ]
    return max(crops, key=lambda crop: float(crop[0, ::8, ::8].std()))


def vertex(values: np.ndarray) -> float:
    """Where the parabola through the first three values peaks, from the middle one."""
    before, peak, after = values[:3].tolist()
    bend = before - 2 * peak + after
    return float(np.clip(0.5 * (before - after) / bend, -1, 1)) if bend < 0 else 0.0
