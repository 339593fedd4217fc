"""Choosing among the open images, and among the models."""

from collections.abc import Callable
from pathlib import Path

from napari import Viewer
from qtpy.QtCore import QTimer, Signal

from ... import models
from ...errors import UserError
from ...image import Image
from ...models.catalogue import DEFAULTS
from ..layers import Source, sources
from .base import watch
from .fields import Choice


class ImageChooser(Choice):
    """The open images that `accept` takes, a multi-channel image being one entry.

    The choice stays put as layers come and go. With `follow`, it moves to each image newly opened,
    or to each that `follow` takes.
    """

    #: The list was brought up to date, whether or not the choice has changed.
    refreshed = Signal()

    def __init__(
        self,
        viewer: Viewer,
        accept: Callable[[Image], bool] = lambda image: True,
        follow: bool | Callable[[Image], bool] = False,
    ) -> None:
        super().__init__()
        self._viewer, self._accept = viewer, accept
        self._follow = follow if callable(follow) else lambda image: follow
        # The channels of an image arrive one by one: look when all are there.
        self._later = QTimer(self)
        self._later.setSingleShot(True)
        self._later.timeout.connect(self.refresh)
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            watch(self, event, self._later.start)
        self.refresh()

    @property
    def source(self) -> Source | None:
        if self._later.isActive():
            self.refresh()
        return self.value

    def need(self) -> Source:
        """The chosen layers, for a step that cannot do without them."""
        if (source := self.source) is None:
            raise UserError("No suitable image is open: open one first.")
        return source

    def image(self) -> Image:
        return self.need().image()

    def refresh(self) -> None:
        self._later.stop()
        options: dict[str, Source] = {}
        for source in reversed(sources(self._viewer.layers)):
            if self._takes(source):
                title = source.name
                while title in options:
                    title += " (earlier)"
                options[title] = source
        known = {layer for source in self.values for layer in source.layers}
        new = (source for source in options.values() if known.isdisjoint(source.layers))
        self.set_options(options, next((s for s in new if self._follow(s.image())), None))
        self.refreshed.emit()

    def _takes(self, source: Source) -> bool:
        try:
            return self._accept(source.image())
        except UserError:  # not an image that this plugin can describe
            return False


class ModelChoice(Choice):
    """The shipped models and the user's own, looked up again whenever the list is opened."""

    def __init__(self) -> None:
        super().__init__()
        self.modality = "srs"
        self.cards: dict[str, models.Card] = {}
        self._files: dict[str, models.Card] = {}
        self._first = dict(DEFAULTS)
        self.refresh()

    def refresh(self, choose: str | None = None) -> None:
        self.cards = models.list_models() | self._files
        names = [name for name, card in self.cards.items() if card.modality == self.modality]
        names.sort(key=lambda name: name != self._first[self.modality])
        self.set_options({Path(name).name: name for name in names}, choose)

    def prefer(self, model: str | Path) -> models.Card:
        """Choose a listed model or a file, now or as soon as an image of its modality is."""
        if isinstance(model, Path):
            self._files[str(model)] = models.read_card(model)
        self.refresh(str(model))
        card = self.cards[str(model)]
        self._first[card.modality] = str(model)
        return card

    def showPopup(self) -> None:
        self.refresh()
        super().showPopup()
