"""The rows that say which image to work on, and fill in what its file does not state."""

from collections.abc import Callable, Sequence
from functools import partial

from qtpy.QtCore import QObject, Signal

from ...errors import MissingValue, UserError
from ...image import Image
from .. import channels
from ..channels import OCT, RAW, UNMIXED, Channel, Kind
from ..layers import Source, link, share_spacing
from .base import Panel
from .choosers import ImageChooser
from .fields import Choice, LengthField
from .forms import Fold

KINDS = {"Raw SRS (CH₂, CH₃)": RAW, "Lipid and protein": UNMIXED, "OCT": OCT}
SAMPLE = ("Open the SRS sample", "srs_brain")


def is_measured(image: Image) -> bool:
    """Whether an image may come from a microscope, rather than from a model or a widget's view."""
    return not (image.provenance.get("virtual") or "volume_view" in image.provenance)


def is_likely_input(image: Image) -> bool:
    """False for a real H&E that was opened beside the input."""
    return not image.is_rgb or channels.says_it_is_srs(image)


class ImageInput(QObject):
    """Adds the image, its spacing and its channels to the form of `panel`, with the empty state.

    `kinds` says what the widget can take. Without `spacing` it does not ask for any length.
    """

    #: Another image, or other channels of it, were chosen.
    changed = Signal()

    def __init__(
        self,
        panel: Panel,
        accept: Callable[[Image], bool] = is_measured,
        *,
        spacing: bool = True,
        kinds: Sequence[Kind] = (RAW, UNMIXED),
        empty: str = "Open an SRS image: a file with two channels, or one file for each.",
        samples: Sequence[tuple[str, str]] = (SAMPLE,),
    ) -> None:
        super().__init__(panel)
        self._viewer, self._form = panel.viewer, panel.form
        self._spacing, self._kinds = spacing, kinds
        self._shown: tuple[Source | None, dict[str, Channel]] | None = None
        self._filling = self._oblong = False

        def takes(image: Image) -> bool:
            return accept(image) and (OCT in kinds or image.channels != OCT)

        add = panel.form.add
        self.chooser = add("Image", ImageChooser(panel.viewer, takes, is_likely_input), "The input")
        self.pixel_size = add("Pixel size", LengthField(), "The width of a pixel in the specimen")
        self.pixel_height = add(
            "Pixel height", LengthField(), "The distance between rows; in OCT, along the depth"
        )
        self.z_step = add("Z step", LengthField(), "The distance between planes")
        self._fold = add("", Fold("Channels", expanded=False))
        self._named = self._fold.form
        self.holds = self._named.add("Holds", Choice(), "What the image shows")
        self.first = self._named.add("CH₂, lipid", Choice(), "2845 cm⁻¹, or unmixed lipid")
        self.second = self._named.add("CH₃, protein", Choice(), "2930 cm⁻¹, or unmixed protein")
        panel.fields |= {"pixel_size": self.pixel_size, "z_step": self.z_step}
        panel.fields["channels"] = self.holds
        panel.needs(self.chooser, empty, samples)

        for signal in (self.chooser.changed, self.chooser.refreshed):
            signal.connect(panel.guarded(self._fill))
        for choice in (self.holds, self.first, self.second):
            choice.changed.connect(panel.guarded(self._channels_chosen))
        for field in (self.pixel_size, self.pixel_height, self.z_step):
            field.changed.connect(panel.guarded(self._apply_spacing))
        self.changed.connect(panel.clear_error)
        panel.watch(panel.viewer.dims.events.range, self._fill_spacing)  # as scales change
        self._fill()

    @property
    def kind(self) -> Kind | None:
        return self.holds.value

    def need(self) -> Source:
        """The chosen layers; for two separate files, those of the one in the Image row."""
        return self.chooser.need()

    def sources(self) -> list[Source]:
        """The layers that the channels come from."""
        return list(dict.fromkeys(channel.source for channel in self._chosen()))

    def names(self) -> list[str]:
        """What each channel of the chosen image holds, as the ``channels`` of `read`."""
        held = dict(zip(self._chosen(), self.kind or (), strict=False))
        source = self.need()
        return [held.get(Channel(source, i), "_") for i in range(channels.count(source.image()))]

    def state(self) -> tuple[object, ...]:
        """Equal for two calls if `loader` would give the same pixels, channels and spacing."""
        images = [source.image() for source in self.sources()]
        described = [(image.pixel_size, image.z_step, image.provenance) for image in images]
        arrays = [id(layer.data) for source in self.sources() for layer in source.layers]
        return self.kind, self._chosen(), described, arrays

    def loader(self) -> Callable[[], Image]:
        """A function for the worker to call, which returns the image with its channels named."""
        source = self.need()
        self._apply_spacing()
        chosen = self._chosen()
        if self.kind is None or len(set(chosen)) < len(self.kind):
            self._fold.header.setChecked(True)
            if self.first.count() < 2 and OCT not in self._kinds:
                raise UserError(f"{source.name} has one channel: open the other SRS channel too.")
            if self.first.count() < 2:
                raise MissingValue(
                    f"{source.name} has one channel: open the other SRS channel too, "
                    "or say under Channels that it is OCT.",
                    "channels",
                )
            raise MissingValue(
                f"Say under Channels what {source.name} holds, and choose two different channels.",
                "channels",
            )
        link(*self.sources())
        images = [each.image() for each in self.sources()]
        return partial(channels.combine, self.kind, images, [channel.index for channel in chosen])

    def _chosen(self) -> list[Channel]:
        if self.kind == OCT or self.first.count() < 2:
            return [Channel(self.need(), 0)]
        return [self.first.value, self.second.value]

    def _fill(self) -> None:
        source = self.chooser.source
        options = channels.candidates(source, self.chooser.values) if source else {}
        if (source, options) == self._shown:
            return
        before = self._shown and (self._shown[0], self.kind, self.first.value, self.second.value)
        self._shown, self._filling = (source, options), True
        kind, pair = channels.suggest(list(options.values())) if source else (None, [])
        lone = source is not None and channels.count(source.image()) == 1
        kinds = {
            title: value
            for title, value in KINDS.items()
            if value in self._kinds and (lone if value == OCT else len(options) > 1)
        }
        self.holds.set_options({"Choose…": None, **kinds})
        self.holds.value = kind if kind in kinds.values() else None
        for choice, channel in zip((self.first, self.second), [*pair, None, None], strict=False):
            choice.set_options(options, channel)
        self._filling = False
        self._fold.header.setChecked(self.kind is None or len({c.source for c in pair}) > 1)
        self._show_rows()
        if before != (source, self.kind, self.first.value, self.second.value):
            self.changed.emit()

    def _channels_chosen(self) -> None:
        if self._filling:
            return
        if self.kind and len(set(chosen := self._chosen())) == len(self.kind):
            channels.remember(self.kind, chosen)
        self._show_rows()
        self.changed.emit()

    def _show_rows(self) -> None:
        for choice in (self.first, self.second):
            self._named.show_row(choice, self.kind != OCT and choice.count() > 1)
        self._fill_spacing()

    def _fill_spacing(self) -> None:
        source = self._shown[0] if self._shown else None
        if source is None or self._filling:
            return
        image = source.image()
        height, width = image.pixel_size or (None, None)
        self._oblong = self.kind == OCT or height != width
        for field, value, wanted in (
            (self.pixel_size, width, True),
            (self.pixel_height, height, self._oblong),
            (self.z_step, image.z_step, "Z" in image.axes),
        ):
            field.set_value(value)
            self._form.show_row(field, self._spacing and wanted)

    def _apply_spacing(self) -> None:
        """Give the typed lengths to the layers."""
        width, z_step = self.pixel_size.value, self.z_step.value
        height = self.pixel_height.value if self._oblong else width
        size = (height, width) if height and width else None
        self._filling = True
        try:
            share_spacing(self._viewer, [self.need(), *self.sources()], size, z_step)
        finally:
            self._filling = False
