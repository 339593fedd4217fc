"""The pictures that the Volume widget can show of the open stacks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ... import srs
from ...image import Image
from ...srs import depth
from ...volume.geometry import Volume
from ..channels import says_it_is_srs
from ..layers import Source


@dataclass(frozen=True)
class Look:
    """An open stack as it is, or an SRS stack in the colours of `table`."""

    source: Source
    table: srs.LookupTable | None = None

    def state(self) -> tuple[Any, ...]:
        """Something that compares equal for as long as the picture stays the same."""
        image = self.source.image()
        data = self.source.layers[0].data
        return self, id(data), image.pixel_size, image.z_step, image.provenance

    def loader(self) -> Callable[[], Volume]:
        """A function for the worker to call."""
        image = self.source.image()
        if self.table:
            return partial(_rendered, image, self.table)
        return partial(Volume.of, image, tuple(self.source.layers[0].contrast_limits))


def looks(stacks: list[Source]) -> dict[str, Look]:
    """What there is to show, by title, in the order of `stacks`."""
    found: dict[str, Look] = {}
    for source in stacks:
        image = source.image()
        for table in (srs.HE, srs.LP) if _is_srs(image) else (None,):
            kind = table.name if table else "Virtual H&E" if "model" in image.provenance else ""
            title = f"{kind} · {source.name}" if kind else source.name
            while title in found:
                title += " (earlier)"
            found[title] = Look(source, table)
    return found


def _is_srs(image: Image) -> bool:
    is_our_picture = image.is_rgb and image.provenance
    return not is_our_picture and says_it_is_srs(image)


def _rendered(image: Image, table: srs.LookupTable) -> Volume:
    source = depth.stack_source(image)
    if "compensation" in image.provenance:
        return Volume.of(srs.render(image, table))
    compensation = depth.estimate_compensation(source)
    levels = replace(source, compensation=compensation).levels()
    even = depth.compensate(source, compensation).replace(name=image.name)
    return Volume.of(srs.render(even, table, levels))
