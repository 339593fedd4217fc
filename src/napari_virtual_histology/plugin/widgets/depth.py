"""The Depth compensation widget: the measured and fitted decay, and the evened-out stack."""

import importlib

import numpy as np
from napari import Viewer

from ...image import Image
from ...srs import UNMIXED, Concentrations, depth
from ...srs.depth_profile import Profile, measure_profile
from ..jobs import Task
from ..layers import Source, show
from .base import Panel
from .fields import LengthField, RangeSlider
from .forms import Form, Note
from .inputs import ImageInput, is_measured
from .plot import COLOURS, Plot


def _is_stack(image: Image) -> bool:
    """A time series is offered too, so that choosing it explains what is wrong."""
    is_deep = max(image.sizes.get(axis, 1) for axis in "TZ") > 1
    return is_deep and is_measured(image) and "compensation" not in image.provenance


class DepthWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._measured: tuple[Concentrations, Profile, Source] | None = None
        self._result: Source | None = None
        self._live = self.live_runner()

        self.input = ImageInput(
            self,
            _is_stack,
            empty="Open an SRS z-stack with two channels.",
            samples=[("Open the z-stack sample", "srs_stack")],
        )
        tip = "Fit the loss of signal with depth and undo it. Stain does this by itself."
        self.form.add("", self.main_button("Compensate", self._measure, tip))
        self._fitted = self.form.add("", Form())
        self.plot = self._fitted.add("", Plot(self.viewer, 200))
        self.findings = self._fitted.add("", Note())
        self.planes = self._fitted.add(
            "Fit planes", RangeSlider(), "The planes to fit the decay to"
        )
        self.lengths = [
            self._fitted.add(
                f"{name.capitalize()} length",
                LengthField(placeholder="as fitted"),
                f"The depth at which {name} falls to 37%. Leave it empty to use the fit.",
            )
            for name in UNMIXED
        ]
        for changed in (self.planes.changed, *(field.changed for field in self.lengths)):
            changed.connect(self.guarded(self._fit))
        self.input.z_step.changed.connect(self.guarded(self._measure_again))
        self.input.changed.connect(self._forget)
        self._forget()

    def _forget(self) -> None:
        self.runner.cancel()
        self._live.cancel()
        self._measured = self._result = None
        self._fitted.hide()

    def _measure_again(self) -> None:
        if self._measured:
            self._measure()

    def _measure(self) -> None:
        load, like = self.input.loader(), self.input.need()

        def work(task: Task) -> tuple[Concentrations, Profile]:
            source = depth.stack_source(load())
            importlib.import_module("matplotlib.figure")  # too slow for the window's thread
            return source, measure_profile(source, task)

        def done(measured: tuple[Concentrations, Profile]) -> None:
            source, profile = measured
            self.planes.reset(source.image.sizes["Z"] - 1)
            self._measured = source, profile, like
            self._show(_compensated(source, profile, None, self._by_hand()))

        self.run(work, done, text="Measuring…")

    def _by_hand(self) -> list[float | None]:
        return [field.value for field in self.lengths]

    def _fit(self) -> None:
        if self._measured:
            source, profile, _ = self._measured
            planes, lengths = self.planes.value, self._by_hand()
            self._live.follow(lambda _: _compensated(source, profile, planes, lengths), self._show)

    def _show(self, result: tuple[depth.Compensation, Image]) -> None:
        compensation, image = result
        assert self._measured
        self._result = show(self.viewer, image, like=self._measured[2], replace=self._result)
        self._draw(compensation)
        self.findings.say(compensation.summary())
        self._fitted.show()
        self.say("")

    def _draw(self, compensation: depth.Compensation) -> None:
        profile = compensation.profile
        below = np.arange(profile.signal.shape[1]) - profile.top
        depths = below * (profile.z_step or 1)
        axes = self.plot.clear(xlabel=f"Depth below the surface, {compensation.unit}")
        curves = zip(profile.signal, compensation.rates, compensation.levels, strict=True)
        for name, colour, (signal, rate, level) in zip(
            UNMIXED, COLOURS[2::-2], curves, strict=True
        ):
            axes.plot(depths, signal, ".", markersize=4, color=colour, label=name)
            fitted = np.where(below > -1, level * np.exp(-rate * below), np.nan)
            axes.plot(depths, fitted, linewidth=1, color=colour)
        first, last = depths[list(self.planes.value)]
        if self.planes.shares != (0, 1):
            axes.axvspan(first, last, color="grey", alpha=0.2, linewidth=0, label="fitted")
        if noisy := compensation.noisy_planes:
            span = depths[noisy[0] - 1], depths[-1]
            axes.axvspan(*span, color=COLOURS[1], alpha=0.25, linewidth=0, label="noise")
        axes.set(ylabel="Signal", ylim=(0, None))
        axes.legend(loc="upper right")
        self.plot.draw()


def _compensated(
    source: Concentrations,
    profile: Profile,
    planes: tuple[int, int] | None,
    lengths: list[float | None],
) -> tuple[depth.Compensation, Image]:
    compensation = depth.fit_compensation(profile, planes, lengths)
    return compensation, depth.compensate(source, compensation)
