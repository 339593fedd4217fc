"""The Explore widget: maps, histograms and t-SNE of an SRS plane's tiles."""

from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import ref

import numpy as np
from napari import Viewer
from napari.layers import Layer

from ..jobs import Task, import_torch
from ..layers import Source, close_layers, on_grid, show
from .base import Panel
from .choosers import ModelChoice
from .explore_plot import VIEWS, TilePlot
from .fields import Choice, LengthField
from .forms import Form
from .inputs import ImageInput

if TYPE_CHECKING:
    from ...analysis.exploration import Exploration

MAPS = {"Nuclear density": 1, "Protein to lipid": 2, "None": None}


class ExploreWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.result: Exploration | None = None
        self._layers: list[Layer] = []  # the stain, the maps as in `MAPS`, the tile's frame
        self._plane: tuple[Any, int]  # the input's layer, weakly, and the plane that was measured
        self.input = ImageInput(self)
        settings = self.form.fold("Settings")
        self.tile = settings.add(
            "Tile",
            LengthField(placeholder="automatic"),
            "The side of the squares that are measured",
        )
        self.model = settings.add("Model", ModelChoice(), "Whose stain and features are measured")
        self.form.add("", self.main_button("Explore", self._explore, "Measure the plane in view"))

        self._after = self.form.add("", Form())
        self.map = self._after.add("Map", Choice(MAPS), "What to lay over the image")
        self.view = self._after.add("Plot", Choice(VIEWS), "A point or a count for each tile")
        self.plot = self._after.add("", TilePlot(self.viewer))
        save = self.run_button("Save table…", self._export, "A row for each tile, as CSV")
        self._after.add("", save)
        self._after.hide()
        self.map.changed.connect(self._show_map)
        self.view.changed.connect(self.guarded(self._plot))
        self.plot.picked.connect(self._go_to)

    def _explore(self) -> None:
        load, source = self.input.loader(), self.input.need()
        z, tile, model = source.plane_on_screen(self.viewer), self.tile.value, self.model.value

        def work(task: Task) -> "Exploration":
            import_torch()
            import mpl_toolkits.mplot3d  # noqa: F401  (slow, so not on the window's thread)

            from ...analysis.exploration import explore
            from ...staining import plan

            return explore(plan(load(), model), z, tile, task)

        self.run(work, partial(self._show, source, z), text="Measuring…")

    def _show(self, source: Source, z: int, result: "Exploration") -> None:
        close_layers(self.viewer, self._layers)
        self.result, self._plane = result, (ref(source.layers[0]), z)
        self._layers = [*show(self.viewer, result.stain, like=source).layers]
        place = on_grid(source, result.maps[0])
        for image in result.maps:
            options: dict[str, Any] = place | {
                "colormap": "viridis",
                "contrast_limits": _range(image.data),
            }
            self._layers += show(self.viewer, image, opacity=0.75, **options).layers
            self._layers[-1].colorbar.visible = True
        self._layers.append(self.viewer.add_shapes(name="Chosen tile", ndim=2, **place))
        self._layers[-1].editable = False
        self.map.value = self.map.value or 1
        self._show_map()
        self._after.show()
        self._plot()
        self.say(str(result))

    def _show_map(self) -> None:
        for index, layer in enumerate(self._layers[1:-1], start=1):
            layer.visible = index == self.map.value

    def _plot(self) -> None:
        if self.result:
            self.plot.show_view(self.result, self.view.value, self._layers[1].contrast_limits)

    def _go_to(self, y: int, x: int) -> None:
        """Frame a tile, and fill about a third of the canvas with its tissue."""
        if not self.result:
            return
        frame, camera = self._layers[-1], self.viewer.scene.camera
        frame.data = []
        frame.add_rectangles(
            np.add((y, x), [[-0.5], [0.5]]),
            edge_color="#00d26a",
            face_color="transparent",
            edge_width=0.04,
        )
        frame.editable = False  # adding a shape turns it on
        if (layer := self._plane[0]()) in self.viewer.layers:
            Source((layer,)).show_plane(self.viewer, self._plane[1])
        self.map.value = None
        camera.center = frame.data_to_world((y, x))
        camera.zoom = min(self.viewer.canvas.size) / (3 * max(frame.scale))
        self.say(
            f"Row {y}, column {x}: {self.result.density[y, x]:.0f} nuclei per mm², "
            f"protein to lipid {self.result.ratio[y, x]:.2f}."
        )

    def _export(self) -> None:
        if self.result:
            table = self.result.table
            self.save("tiles.csv", "CSV (*.csv)", lambda path, _: table.save_csv(path, True))


def _range(values: np.ndarray) -> tuple[float, float]:
    low, high = np.nan_to_num(np.nanpercentile(values, [1, 99]))
    return float(low), float(max(high, low + 1e-3))
