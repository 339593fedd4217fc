"""What the Train widget shows of a run: its tiles, its fixed preview and its curves."""

from typing import Any

import numpy as np
from napari import Viewer

from ...training.process import Report, Tiles
from .forms import Form, Note, Picture
from .plot import Plot

_MOST_POINTS = 400


class Watch(Form):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self.tiles = self.add("", Picture(), "Some of the crops that training draws")
        self.caption = self.add("", Note())
        self.preview = self.add("", Picture(), "One fixed field, stained by the model as it is now")
        self.plot = self.add("", Plot(viewer, 170))
        self.curves: dict[str, list[tuple[float, float]]] = {}
        self._lines: dict[str, Any] = {}
        self.hide()

    def forget(self) -> None:
        self.curves, self._lines = {}, {}
        self.hide()

    def show_tiles(self, tiles: Tiles) -> None:
        self.tiles.show_rgb(tiles.picture)
        self.caption.say(f"Input above, H&E below. {tiles.story.partition(' Started from')[0]}")
        for widget in (self.preview, self.plot):
            widget.setVisible(bool(self.curves))
        self.show()

    def show_report(self, report: Report) -> None:
        self.preview.show_rgb(report.preview, 190)
        self.preview.show()
        for name, value in {**report.losses, "paired share": report.paired_share}.items():
            points = self.curves.setdefault(name, [])
            while points and points[-1][0] > report.seconds / 60:  # lost in a crash, now redone
                points.pop()
            points.append((report.seconds / 60, value))
        if self._lines.keys() != self.curves.keys():
            self._new_plot()
        for name, points in self.curves.items():
            self._lines[name].set_data(*np.transpose(points[:: len(points) // _MOST_POINTS + 1]))
        axes = self._lines["paired share"].axes
        axes.relim()
        axes.autoscale()
        self.plot.canvas.draw_idle()
        self.plot.show()

    def _new_plot(self) -> None:
        axes = self.plot.clear()
        self._lines = {name: axes.plot([], [], label=name, lw=1)[0] for name in self.curves}
        self._lines["paired share"].set(color="gray", linestyle="--")
        axes.set_xlabel("minutes")
        axes.locator_params(nbins=4)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1.05), handlelength=1, labelspacing=0.2)
        # A fixed layout: working it out anew would double the cost of each redraw.
        axes.figure.set_layout_engine(None)
        axes.figure.subplots_adjust(0.12, 0.24, 0.6, 0.96)
        self.plot.draw()
