"""Undoing the loss of signal with depth in a z-stack.

Each channel is divided by ``flicker[z] · exp(−(z − surface[y, x]) / length)``.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..errors import MissingValue, UserError
from ..image import Image
from ..progress import Progress, silent
from .channels import UNMIXED
from .concentrations import Concentrations
from .depth_fit import FEWEST_PLANES, Fit, fit_decay
from .depth_profile import Profile, measure_profile
from .unmixing import Unmixing

#: A channel has sunk into noise where its level is under this many times the noise of one pixel.
LEAST_SNR = 1.5
_SAFE_GAIN = 3.0  # never counts as amplifying noise
_GREATEST_GAIN = 1000.0  # no detector has more range
_LEAST_FLICKER = 0.01
_LEAST_FALL = 0.05  # over the whole stack; one that loses less is even


@dataclass(frozen=True)
class Compensation:
    """The gain of each voxel of a stack. Pairs are (lipid, protein), and depths are in planes.

    Attributes
    ----------
    rates
        The fall of the logarithm of the signal per plane; 0 for a channel that does not decay.
    levels
        The fitted signal at the surface.
    flicker
        (2, planes): the logarithm of the relative laser power.
    reach
        The depth below the surface beyond which there is only noise, and the gain is 0.
    """

    profile: Profile
    rates: np.ndarray
    levels: np.ndarray
    flicker: np.ndarray
    reach: float

    @property
    def is_even(self) -> bool:
        """Whether there is nothing to correct."""
        return not (self.rates.any() or self.flicker.any())

    @property
    def lengths(self) -> tuple[float | None, ...]:
        """The decay lengths in µm, or in planes if the z step is unknown. None for no decay."""
        step = self.profile.z_step or 1
        return tuple(step / rate if rate else None for rate in self.rates.tolist())

    @property
    def unit(self) -> str:
        return "µm" if self.profile.z_step else "planes"

    @property
    def noisy_planes(self) -> range:
        """The planes that are left blank, in whole or in part."""
        count = self.flicker.shape[1]
        return range(int(min(self.profile.top + self.reach + 1, count)), count)

    @property
    def notice(self) -> str:
        """A sentence on the planes lost to noise, if there are any."""
        if not (planes := self.noisy_planes):
            return ""
        depth = self.reach * (self.profile.z_step or 1)
        return (
            f"The signal sinks into noise {depth:.0f} {self.unit} below the surface: planes "
            f"{planes[0]} to {planes[-1]} are left blank from that depth on."
        )

    def summary(self) -> str:
        """What was found, in a few sentences."""
        if self.is_even and np.isfinite(self.profile.signal).sum(axis=1).max() < FEWEST_PLANES:
            return (
                f"Fewer than {FEWEST_PLANES} planes hold tissue, too few to measure a decay: "
                "the stack is left as it is."
            )
        lengths = ", ".join(
            f"{name} {length:.4g} {self.unit}" if length else f"{name} none"
            for name, length in zip(UNMIXED, self.lengths, strict=True)
        )
        flicker = self.flicker.std(axis=1).max()
        sentences = [
            f"Decay length: {lengths}." if self.rates.any() else "No decay with depth.",
            f"Flicker of {flicker:.1%} between planes is removed." if flicker else "",
            self.notice,
        ]
        return " ".join(filter(None, sentences))

    def describe(self) -> dict[str, Any]:
        """The findings, for an image's provenance."""
        surface = self.profile.surface
        return {
            "decay_lengths": dict(zip(UNMIXED, self.lengths, strict=True)),
            "unit": self.unit,
            "surface_planes": [round(float(surface.min()), 1), round(float(surface.max()), 1)],
            "flicker": self.flicker.std(axis=1).round(4).tolist(),
            "noisy_planes": list(self.noisy_planes),
            "notice": self.notice,
        }

    def apply(self, block: np.ndarray, z: int, rows: slice, cols: slice) -> np.ndarray:
        """Compensate a float32 block (2, rows, columns) of plane `z`, in place."""
        if not self.rates.any():
            block *= np.exp(-self.flicker[:, z, None, None]).astype(np.float32)
            return block
        profile = self.profile
        down, across = (
            _interpolation(part, size, count)
            for part, size, count in zip(
                (rows, cols), profile.plane_shape, profile.surface.shape, strict=True
            )
        )
        depth = np.maximum(z - profile.surface, 0)
        lost = self.rates[:, None, None] * np.minimum(depth, self.reach) * profile.cover
        gains = np.exp(lost - self.flicker[:, z, None, None]).astype(np.float32)
        for channel, gain in zip(block, gains, strict=True):
            channel *= down @ (gain @ across.T)
        if depth.max() > self.reach:
            block *= down @ (depth @ across.T) <= self.reach
        return block


def estimate_compensation(
    source: Concentrations | Image, progress: Progress = silent
) -> Compensation:
    """Measure a stack and fit it."""
    if isinstance(source, Image):
        source = stack_source(source)
    return fit_compensation(measure_profile(source, progress))


def stack_source(image: Image, unmixing: Unmixing | None = None) -> Concentrations:
    """The lipid and protein of `image`, which must be a z-stack."""
    source = Concentrations.of(image, unmixing)
    if source.image.sizes.get("Z", 1) < 2:
        raise UserError(f"{image.name} is a single plane: depth compensation needs a z-stack.")
    return source


def fit_compensation(
    profile: Profile,
    planes: tuple[int, int] | None = None,
    lengths: Sequence[float | None] = (None, None),
) -> Compensation:
    """Fit the decay to the `planes` from first to last, or to all that are above the noise.

    `lengths` set either channel's decay length by hand, in µm. Infinity leaves a channel alone.
    """
    count = profile.signal.shape[1]
    z = np.arange(count)
    first, last = planes or (0, count - 1)
    fits_in = first >= 0 and first + FEWEST_PLANES <= last + 1 <= count
    if (first, last) != (0, count - 1) and not fits_in:
        raise UserError(
            f"Planes {first} to {last} cannot be fitted: "
            f"give at least {FEWEST_PLANES} planes between 0 and {count - 1}."
        )
    # Far into the noise, a level says more about the dark level than about the tissue.
    floor = np.minimum(profile.noise, np.nan_to_num(profile.signal).max(axis=1) / _SAFE_GAIN)
    signal = np.where(profile.signal > floor[:, None], profile.signal, np.nan)
    fits = [fit_decay(level, (z >= first) & (z <= last)) for level in signal]
    rates = np.array([_rate(fit, other, count) for fit, other in (fits, fits[::-1])])
    for channel, length in enumerate(lengths):
        if length is not None:
            rates[channel] = _rate_by_hand(length, profile.z_step)
    levels = np.array([np.exp(f.intercept - f.rate * profile.top) if f else 0 for f in fits])
    flicker = np.array([fit.flicker if fit else np.zeros(count) for fit in fits])
    if (flicker.std(axis=1) < np.maximum(_LEAST_FLICKER, 2 * profile.error)).all():
        flicker[:] = 0
    reach = min(map(_reach, rates, levels, profile.noise))
    return Compensation(profile, rates, levels, flicker, reach)


def compensate(
    source: Concentrations | Image,
    compensation: Compensation | None = None,
    progress: Progress = silent,
) -> Image:
    """Lipid and protein of a stack, evened out, as float32 that is worked out as it is read."""
    import dask.array as da

    if isinstance(source, Image):
        source = stack_source(source)
    source = replace(source, compensation=compensation or estimate_compensation(source, progress))
    image = source.image
    chunks = da.core.normalize_chunks((2, 1, 2048, 2048), image.shape)

    def read(block_info: dict) -> np.ndarray:
        _, (z, _), rows, cols = block_info[None]["array-location"]
        return source.read(z, slice(*rows), slice(*cols))[:, None]

    meta = np.empty((0,) * 4, np.float32)
    return image.replace(
        data=da.map_blocks(read, chunks=chunks, meta=meta, name=f"compensated-{uuid.uuid4()}"),
        channels=UNMIXED,
        name=f"{image.name} compensated",
        provenance={**image.provenance, **source.describe()},
    )


def _rate(fit: Fit | None, other: Fit | None, planes: int) -> float:
    """The rate that the evidence supports. A channel that rises is tissue, and gets none.

    Both wavenumbers pass through the same tissue, so a channel too uneven to be told from the
    other takes the other's rate.
    """
    if fit and other and fit.doubt > max(other.doubt, abs(fit.rate - other.rate) / 2):
        fit = other
    return (
        fit.rate if fit and fit.rate > max(_LEAST_FALL / planes, fit.doubt + 2 * fit.error) else 0.0
    )


def _rate_by_hand(length: float, z_step: float | None) -> float:
    if length == np.inf:
        return 0.0
    if not length > 0:
        raise UserError(f"The decay length {length} is not a length: give a positive number of µm.")
    if z_step is None:
        raise MissingValue(
            "A decay length in µm needs the distance between planes: give it in µm (--z-step).",
            "z_step",
        )
    return z_step / length


def _reach(rate: float, level: float, noise: float) -> float:
    if not rate:
        return np.inf
    headroom = level / (LEAST_SNR * noise) if noise and level else np.inf
    return float(np.log(np.clip(headroom, _SAFE_GAIN, _GREATEST_GAIN)) / rate)


def _interpolation(part: slice, size: int, count: int) -> csr_array:
    """The weights of `count` columns of the grid, for the pixels of `part` among `size`.

    Sparse, because a dense product starts BLAS threads that spin on the cores the network needs.
    """
    places = (np.arange(*part.indices(size)) + 0.5) * count / size - 0.5
    distances = np.abs(places.clip(0, count - 1)[:, None] - np.arange(count))
    return csr_array(np.maximum(1 - distances, 0).astype(np.float32))
