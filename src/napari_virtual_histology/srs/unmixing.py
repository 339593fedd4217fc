"""From the CH₂ and CH₃ signals to lipid and protein."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import UserError

Pair = tuple[float, float]
MAX_SHIFT = 64


@dataclass(frozen=True)
class Unmixing:
    """The linear model ``[CH₂, CH₃]ᵀ = matrix · [lipid, protein]ᵀ + dark``.

    `dark` is in counts. `shift` is how far, in (rows, columns), the CH₃ image must move to lie on
    the CH₂ image.

    >>> Unmixing.subtracting(0.5, dark=(10, 10)).apply(np.array([[[110]], [[90]]])).ravel()
    array([100.,  30.], dtype=float32)
    """

    matrix: tuple[Pair, Pair] = ((1.0, 0.0), (1.0, 1.0))
    dark: Pair = (0.0, 0.0)
    shift: Pair = (0.0, 0.0)

    def __post_init__(self) -> None:
        matrix, dark, shift = (np.asarray(v, float) for v in (self.matrix, self.dark, self.shift))
        shapes_fit = matrix.shape == (2, 2) and dark.shape == shift.shape == (2,)
        if not shapes_fit or not np.isfinite([*matrix, dark, shift]).all():
            raise UserError(f"{self} needs a 2×2 matrix, two dark levels and two shifts.")
        if np.abs(shift).max() > MAX_SHIFT:
            raise UserError(
                f"The channel shift {self.shift} is over {MAX_SHIFT} pixels: "
                "check that both channels show the same field."
            )
        (a, b), (c, d) = matrix.tolist()
        if abs(a * d - b * c) <= 0.02 * (abs(a * d) + abs(b * c)):
            raise UserError(
                f"Lipid and protein have the same CH3/CH2 ratio in {matrix.round(3).tolist()}: "
                "calibrate on one lipid-rich and one protein-rich region."
            )
        vars(self).update(
            matrix=((a, b), (c, d)), dark=tuple(dark.tolist()), shift=tuple(shift.tolist())
        )

    @classmethod
    def subtracting(cls, k: float, dark: Pair = (0, 0), shift: Pair = (0, 0)) -> "Unmixing":
        """The field's usual form: ``lipid = CH₂`` and ``protein = CH₃ − k·CH₂``."""
        return cls(((1.0, 0.0), (k, 1.0)), dark, shift)

    @property
    def k(self) -> float:
        """The CH₃/CH₂ ratio of pure lipid."""
        return self.matrix[1][0] / self.matrix[0][0]

    @property
    def reach(self) -> int:
        """How many pixels around a block `apply` looks at."""
        return math.ceil(max(map(abs, self.shift)))

    def apply(self, raw: np.ndarray) -> np.ndarray:
        """Lipid and protein as float32, from CH₂ and CH₃ of shape (2, …, rows, columns).

        Noise may take values below zero. They are kept, so that averages stay true.
        """
        result = raw.astype(np.float32, order="C")
        for channel, dark in zip(result, self.dark, strict=True):
            channel -= dark
        for axis, distance in zip((-2, -1), self.shift, strict=True):
            if distance:
                result[1] = _shifted(result[1], distance, axis)
        (a, b), (c, d) = self.matrix
        ch2, ch3 = result
        if (a, b, d) == (1, 0, 1):  # the usual form, in place
            ch3 -= c * ch2
        else:
            scale = 1 / (a * d - b * c)
            result[:] = scale * d * ch2 - scale * b * ch3, scale * a * ch3 - scale * c * ch2
        return result


def _shifted(values: np.ndarray, distance: float, axis: int) -> np.ndarray:
    """Linear interpolation, with the edge repeated."""
    whole = math.floor(distance)
    source = np.arange(values.shape[axis]) - whole
    near = values.take(source, axis, mode="clip")
    if distance != whole:
        near += (distance - whole) * (values.take(source - 1, axis, mode="clip") - near)
    return near
