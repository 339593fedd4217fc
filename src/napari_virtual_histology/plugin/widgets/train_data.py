"""The Train widget's rows for its images."""

from collections.abc import Callable
from typing import Any

from napari import Viewer
from qtpy.QtWidgets import QWidget

from ...errors import UserError
from ...image import Image
from .. import channels
from ..channels import OCT, RAW, UNMIXED
from .choosers import ImageChooser
from .fields import STATED, Choice, LengthField, PathField
from .forms import Form, row
from .inputs import is_likely_input, is_measured


class Images(Form):
    """A folder of independent images, one file, or an open image; and their pixel size."""

    def __init__(self, what: str, chooser: ImageChooser, tip: str) -> None:
        super().__init__()
        self.folder = PathField("folder", f"{what} images")
        self.file = PathField("file", f"{what} image")
        self.layer = chooser
        self.place = Choice({"Folder": "folder", "File": "file", "Open image": "layer"})
        self.add(what.replace("&", "&&"), self.place, tip)
        self.add("", row(self.folder, self.file, self.layer))
        self.pixel_size = self.add(
            "Pixel size", LengthField(placeholder=STATED), "Images are resampled to the model's"
        )
        self.place.changed.connect(self._show)
        self._show()

    def source(self) -> Any:
        """A path, or the open image with the pixel size that was typed."""
        if self.place.value != "layer":
            return getattr(self, self.place.value).need()
        image = self.layer.image()
        return image.replace(pixel_size=self.pixel_size.value or image.pixel_size)

    def _show(self) -> None:
        for name in self.place.values:
            getattr(self, name).setVisible(name == self.place.value)


class SrsData(Form):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        chooser = ImageChooser(
            viewer, lambda image: is_measured(image) and image.channels != OCT, is_likely_input
        )
        tip = "Your own SRS. A folder holds independent images, not the planes of a stack."
        self.srs = self.add("", Images("SRS", chooser, tip))
        kinds = {STATED.capitalize(): None, "CH₂, CH₃": RAW, "Lipid, protein": UNMIXED}
        self.channels = self.srs.add(
            "Channels", Choice(kinds), "What the two channels hold, in order"
        )
        chooser = ImageChooser(
            viewer, lambda image: is_measured(image) and image.is_rgb and image.channels != UNMIXED
        )
        tip = "Real paraffin H&E of like tissue. It need not be aligned with the SRS."
        self.he = self.add("", Images("H&E", chooser, tip))

    def loader(self) -> Callable[[], dict[str, Any]]:
        """A function for the worker, which gives the keywords of `load_srs_data`."""
        srs, kind = self.srs.source(), self.channels.value
        data = {
            "he": [self.he.source()],
            "pixel_size": self.srs.pixel_size.value,
            "he_pixel_size": self.he.pixel_size.value,
            "channels": kind,
        }
        if not isinstance(srs, Image):
            return lambda: {"srs": [srs], **data}
        found = channels.candidates(self.srs.layer.need(), self.srs.layer.values)
        said, pair = channels.suggest(list(found.values()))
        if not (kind := kind or said) or len(pair) < 2:
            raise UserError(f"Say under Channels what {srs.name} holds, and open both channels.")
        images = [source.image() for source in dict.fromkeys(each.source for each in pair)]
        indices = [each.index for each in pair]
        return lambda: {
            "srs": [channels.combine(kind, images, indices).replace(pixel_size=srs.pixel_size)],
            **data,
        }

    def fields(self) -> dict[str, QWidget]:
        """What to remember of an unfinished run."""
        named = {
            f"{side} {name}": getattr(getattr(self, side), name)
            for side in ("srs", "he")
            for name in ("place", "folder", "file", "pixel_size")
        }
        return named | {"channels": self.channels}


class OctData(Form):
    def __init__(self) -> None:
        super().__init__()
        self.folder = self.add(
            "Pairs",
            PathField("folder", "Aligned pairs"),
            "A data set from barcode projects, or a folder with oct and he folders of equal names",
        )
        self.pixel_size = self.add(
            "Pixel size", LengthField(placeholder=STATED), "Along the surface"
        )
        self.pixel_height = self.add(
            "Pixel height", LengthField(placeholder="the same"), "In depth"
        )

    def loader(self) -> Callable[[], dict[str, Any]]:
        """A function for the worker, which gives the keywords of `read_pairs`."""
        width = self.pixel_size.value
        size = width and (self.pixel_height.value or width, width)
        data = {"folder": self.folder.need(), "pixel_size": size}
        return lambda: data

    def fields(self) -> dict[str, QWidget]:
        return {"pairs": self.folder, "width": self.pixel_size, "height": self.pixel_height}
