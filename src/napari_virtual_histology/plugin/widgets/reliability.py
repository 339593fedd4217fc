"""The reliability overlay, which the Stain widget offers with each result."""

import math
from functools import partial
from typing import TYPE_CHECKING

from napari.layers import Labels
from napari.utils import DirectLabelColormap
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from ..jobs import Task
from ..layers import Source, close_layers, on_grid
from .base import Panel
from .forms import Form

if TYPE_CHECKING:
    from ...analysis.reliability import Reliability
    from ...staining.engine import Plan

#: In the order of the labels. None of them is a colour of H&E.
COLOURS = ("#ffe100", "#2f6bff", "#00e5ff", "#22c32e")


class ReliabilityForm(Form):
    """A button, and the legend of the layer that it adds. Its job runs on `panel`."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._panel = panel
        self._stain: tuple[Plan, Source] | None = None
        self.layer: Labels | None = None
        tooltip = (
            "Mark where the input is saturated, too weak or unlike the model's training data, and "
            "where the stain changes when the input is flipped. "
            "An unmarked region can still be wrong."
        )
        self.add("", panel.run_button("Check reliability", self._check, tooltip))
        self.legend = self.add("", QLabel(), "The share of the image under each doubt")
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.legend.hide()

    def offer(self, plan: "Plan", result: Source) -> None:
        """Be about the stain that `plan` made, which `result` shows."""
        self.withdraw()
        self._stain = plan, result

    def withdraw(self) -> None:
        """Forget the stain. An overlay that was made of it stays in the viewer."""
        self._stain = self.layer = None
        self.legend.hide()

    def _check(self) -> None:
        if self._stain is None:
            return
        plan, result = self._stain

        def work(task: Task) -> "Reliability":
            from ...analysis.reliability import assess

            return assess(plan, task)

        self._panel.run(work, partial(self._show, result), text="Checking…")

    def _show(self, stain: Source, result: "Reliability") -> None:
        close_layers(self._panel.viewer, [self.layer])
        colours = dict(zip((None, 1, 2, 3, 4), ("transparent", *COLOURS), strict=True))
        self.layer = Labels(
            result.labels.data,
            name=result.labels.name,
            colormap=DirectLabelColormap(color_dict=colours),
            features={"index": range(len(COLOURS) + 1), "doubt": ["None", *result.shares]},
            opacity=0.55,
            **on_grid(stain, result.labels),
        )
        self._panel.viewer.add_layer(self.layer)
        self.layer.editable = False
        rows = (
            f'<tr><td style="color: {colour}">■</td><td>{doubt}</td><td align="right">'
            f"{'not known' if math.isnan(share) else f'{share:.1f}%'}</td></tr>"
            for colour, (doubt, share) in zip(COLOURS, result.shares.items(), strict=True)
        )
        self.legend.setText(f'<table cellpadding="2">{"".join(rows)}</table>')
        self.legend.show()
        self._panel.say(result.advice)
