"""The input, its lookup table and its virtual H&E, swiped across each other or side by side."""

from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import Qt

from ... import srs
from ..filling import Filling
from ..jobs import Task
from ..layers import Source, close_layers
from ..live import LiveLayers, Recipe
from ..pixels import THUMBNAIL_SIDE, thinned
from ..swipe import Grey, Swipe
from .base import Panel
from .fields import Choice, RangeGroove
from .forms import Form

SWIPE, SIDE_BY_SIDE = "Swipe", "Side by side"
_STEPS = 1000

Tables = list[tuple[LiveLayers, Recipe]]


class Comparison(Form):
    """While it is on, other layers are hidden. Turning it off puts the viewer back as it was."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._viewer, self._runner = panel.viewer, panel.live_runner()
        self._subject: tuple[Source, Filling] | None = None
        self._swipe: Swipe | None = None
        self._added: list[Source] = []
        self._was_visible: list[tuple[Layer, bool]] = []
        self._grid: dict[str, Any] = {}

        modes = {"Off": None, SWIPE: SWIPE, SIDE_BY_SIDE: SIDE_BY_SIDE}
        tip = "From left to right: the input, its H&E lookup table (SRS only), the virtual H&E"
        self.mode = self.add("Compare", Choice(modes), tip)
        self.edges = RangeGroove(Qt.Orientation.Horizontal)
        self.edges.setRange(0, _STEPS)
        self.add("", self.edges, "Drag to move the edges between the pictures")
        self.show_row(self.edges, False)

        self.mode.changed.connect(panel.guarded(self._switch))
        move = panel.coalesced(self._move_edges)
        self.edges.valueChanged.connect(move)
        camera = self._viewer.scene.camera
        for event in (camera.events.center, camera.events.zoom):
            panel.watch(event, move)
        panel.watch(self._viewer.layers.events.removed, panel.coalesced(self._check_open))

    def offer(self, source: Source, stained: Filling) -> None:
        self.turn_off()
        self._subject = source, stained

    def withdraw(self) -> None:
        self.turn_off()
        self._subject = None

    def turn_off(self) -> None:
        self.mode.value = None

    def _switch(self) -> None:
        self._runner.cancel()
        self._put_back()
        if self.mode.value is None or self._subject is None:
            return
        stained = self._subject[1].plan.preparation

        def work(task: Task) -> Tables:
            from ...staining.srs import SrsPreparation

            if not isinstance(stained, SrsPreparation):
                return []
            return [
                (LiveLayers(stained.image), Recipe.of(stained.source, table, stained.levels))
                for table in (srs.LP, srs.HE)
            ]

        self._runner.start(work, self._arrange)

    def _arrange(self, tables: Tables) -> None:
        if not (self._subject and self._subject[1].source):
            return
        viewer, (source, stained), result = self._viewer, self._subject, self._subject[1].source
        layers, grid = viewer.layers, viewer.canvas.grid
        self._was_visible = [(layer, layer.visible) for layer in layers]
        self._grid = grid.model_dump()
        if self.mode.value == SWIPE:
            panes = [live.levels(recipe) for live, recipe in tables]
            if not panes:
                scan = thinned(stained.plan.preparation.image, THUMBNAIL_SIDE)
                panes = [[Grey(level, source.layers[0].contrast_limits) for level in scan]]
            self._swipe = Swipe(viewer, [*panes, stained.levels()], result)
            self._added = shown = [self._swipe.source]
            count = len(panes) + 1
            self.edges.setValue([_STEPS * n // count for n in range(1, count)])
            self.show_row(self.edges, True)
            self._move_edges()
        else:
            self._added = [
                live.show(viewer, recipe, result, interpolation2d="linear")
                for live, recipe in tables
            ]
            shown = [*(self._added or [source]), result]
            layers.move(layers.index(result.layers[0]), len(layers))
        for layer in layers:
            layer.visible = any(layer in each.layers for each in shown)
        grid.update({"stride": 1, "shape": (1, -1), "spacing": 4, "enabled": len(shown) > 1})

    def _put_back(self) -> None:
        added, self._added, self._swipe = self._added, [], None
        if self._grid:
            self._viewer.canvas.grid.update(self._grid)
        close_layers(self._viewer, [layer for source in added for layer in source.layers])
        for layer, visible in self._was_visible:
            layer.visible = visible
        if added and self._viewer.layers:
            self._viewer.layers.selection.active = self._viewer.layers[-1]
        self._was_visible, self._grid = [], {}
        self.show_row(self.edges, False)

    def _move_edges(self) -> None:
        """The slider spans the part of the image that is in view."""
        if self._swipe:
            camera, layer = self._viewer.scene.camera, self._swipe.source.layers[0]
            half = self._viewer.canvas.size[1] / camera.zoom / 2
            view = camera.center[-1] + np.array([-half, half])
            in_view = np.interp(view, layer.extent.world[:, -1], (0, 1))
            self._swipe.move(np.interp(self.edges.value(), (0, _STEPS), in_view).tolist())

    def _check_open(self) -> None:
        if not all(source.is_open(self._viewer) for source in self._added):
            self.turn_off()
