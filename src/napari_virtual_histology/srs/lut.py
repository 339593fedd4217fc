"""The two lookup tables: lipid and protein in false colour, and as a Beer–Lambert H&E."""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from ..errors import UserError
from ..image import Image
from .concentrations import Concentrations, unmix
from .unmixing import Pair

Colour = tuple[float, float, float]

_TOP = 8.0  # tissue levels that the codes span


@dataclass(frozen=True)
class LookupTable:
    """Colours for lipid and protein, each measured in units of its median in tissue.

    With ``l = lipid_strength · lipid`` and ``p = protein_strength · (protein − protein_floor)``:

    - light on black is ``l · lipid_colour + p · protein_colour``;
    - absorbing stain on white is ``lipid_colourˡ · protein_colourᵖ``, the Beer–Lambert law.

    Colours are RGB from 0 to 1.
    """

    name: str
    absorbing: bool
    lipid_colour: Colour
    protein_colour: Colour
    lipid_strength: float
    protein_strength: float
    protein_floor: float = 0.0

    def mix(self, lipid: np.ndarray, protein: np.ndarray) -> np.ndarray:
        """RGB from 0 to 1, along a new last axis."""
        first = self.lipid_strength * np.maximum(lipid, 0)[..., None]
        second = self.protein_strength * np.maximum(protein - self.protein_floor, 0)[..., None]
        colours = np.array([self.lipid_colour, self.protein_colour], np.float32)
        if self.absorbing:
            colours = colours.clip(0.01)
            return colours[0] ** first * colours[1] ** second
        return np.minimum(first * colours[0] + second * colours[1], 1)

    def colour(self, codes: np.ndarray) -> np.ndarray:
        """uint8 RGB for the result of `encode`. This is all that a change of colours costs."""
        return self._packed.take(codes, mode="wrap")[..., None].view(np.uint8)[..., :3]

    @cached_property
    def _packed(self) -> np.ndarray:
        values = _TOP * np.linspace(0, 1, 256, dtype=np.float32) ** 2
        table = np.full((256, 256, 4), 255, np.uint8)
        table[..., :3] = np.rint(255 * self.mix(values[:, None], values))
        return table.view(np.uint32).ravel()


def _transmission(*beta: float) -> Colour:
    return tuple(np.exp(-2.5 * np.array(beta)).tolist())


LP = LookupTable("L&P", False, (0.0, 1.0, 0.0), (0.0, 0.0, 1.0), 0.42, 0.32)
#: The absorption of eosin and haematoxylin is from Giacomelli et al., PLoS ONE 2016.
HE = LookupTable(
    "H&E lookup table",
    True,
    _transmission(0.05, 1.0, 0.544),
    _transmission(0.86, 1.0, 0.30),
    lipid_strength=0.2,
    protein_strength=0.3,
    protein_floor=0.8,
)
TABLES = {"lp": LP, "he": HE}


def encode(concentrations: np.ndarray, levels: Pair) -> np.ndarray:
    """One uint16 for each pixel of (2, …) lipid and protein: 256 square-root steps of each."""
    codes = np.zeros(concentrations.shape[1:], np.uint16)
    for channel, level in zip(concentrations, levels, strict=True):
        steps = np.multiply(channel, 255**2 / (_TOP * level), dtype=np.float32)
        if np.isnan(steps.min()):
            raise UserError("The image holds NaN values: set them to 0 where nothing was measured.")
        np.sqrt(steps.clip(0, 255**2, out=steps), out=steps)
        codes <<= 8
        codes |= np.rint(steps, out=steps).astype(np.uint8)
    return codes


def render(image: Image, table: LookupTable = HE, levels: Pair | None = None) -> Image:
    """A raw or unmixed image in the colours of `table`, as uint8 RGB. A lazy image stays lazy."""
    source = Concentrations.of(image)
    image, levels = source.image, levels or source.levels() or (np.inf, np.inf)

    def paint(part: Concentrations) -> np.ndarray:
        rgb = np.empty((*part.image.shape[1:], 3), np.uint8)
        for where, strip in part.strips():
            colours = table.colour(encode(strip, levels))
            for channel in range(3):
                rgb[where][..., channel] = colours[..., channel]
        return rgb

    if isinstance(image.data, np.ndarray):
        data = paint(source)
    else:
        lazy = unmix(image, source.unmixing).data.rechunk({0: 2})
        data = lazy.map_blocks(
            lambda block: paint(Concentrations(image.replace(data=block))),
            drop_axis=0,
            new_axis=lazy.ndim - 1,
            chunks=(*lazy.chunks[1:], (3,)),
            meta=np.empty((0,) * lazy.ndim, np.uint8),
        )
    return image.replace(
        data=data,
        axes=image.axes[1:] + "S",
        channels=(),
        name=f"{image.name} {table.name}",
        provenance={
            **image.provenance,
            **source.describe(),
            "virtual": True,
            "lookup_table": asdict(table),
        },
    )
