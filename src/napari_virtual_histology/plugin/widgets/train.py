"""The Train widget: fit a model to your own tissue, in a process of its own."""

import json
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from napari import Viewer
from qtpy.QtWidgets import QLineEdit

from ... import models
from ...errors import UserError
from ...files import write_text
from ...models.catalogue import DEFAULTS, SUFFIX
from ...training.process import Report, Request, Tiles, train_apart
from ..jobs import Callback, Task
from .base import Panel
from .fields import DEVICES, Choice, LengthField
from .forms import Form, row
from .stain import StainWidget
from .train_data import OctData, SrsData
from .train_watch import Watch

#: Beside the checkpoint of an unfinished run: what was typed, to fill the form with again.
FORM_SUFFIX = ".form.json"
_ARCHITECTURES = {"Scratch: compact network": "compact", "Scratch: the paper's network": "paper"}


class TrainWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._setup = self.form.add("", Form())  # gives way to the curves while training runs
        add = self._setup.add
        methods = Choice({"SRS (SRC-GAN)": "srs", "OCT (pix2pix)": "oct"})
        self.method = add("Stain", methods, "SRS learns from unpaired H&E, OCT from aligned pairs")
        self.data: dict[str, SrsData | OctData] = {"srs": SrsData(self.viewer), "oct": OctData()}
        for form in self.data.values():
            add("", form)
        self.name = add("Model name", QLineEdit("my-model"), "As the Stain widget will list it")
        self.minutes = add("Train for", LengthField(5, "min", ""), "Five minutes adapt the colours")
        more = self._setup.fold("Settings")
        self.start = more.add("Start from", Choice(), "Scratch takes an hour or more on a CPU")
        batches = Choice({"Default": None} | {str(n): n for n in (2, 4, 8, 16, 32)})
        self.batch = more.add("Batch", batches, "Crops in a step. Fewer need less memory.")
        rates = Choice({"Default": None} | {f"{rate:g}": rate for rate in (5e-4, 2e-4, 1e-4, 5e-5)})
        self.rate = more.add("Learning rate", rates, "Lower it if training diverges")
        self.device = more.add("Device", Choice(DEVICES), "Automatic takes a GPU if there is one")
        self.train = self.main_button(
            "Train", self._train, "Cancel keeps a checkpoint to resume from"
        )
        preview = self.run_button(
            "Preview tiles", self._preview, "Show crops that training would use"
        )
        add("", row(self.train, preview))
        self._try = self.form.add(
            "", self.button("Stain with it…", self._stain, "Open the Stain widget on the new model")
        )
        self._try.hide()
        self._trained = ""
        self.watcher = self.form.add("", Watch(self.viewer))

        self.method.changed.connect(self.guarded(self._switch))
        self.name.textChanged.connect(self.guarded(self._name_button))
        self.runner.idle.connect(self.guarded(self._name_button))
        self.runner.idle.connect(self._setup.show)
        self.runner.cancelled.connect(self.guarded(self._stopped))
        self._switch()
        self._recall()

    def closing(self) -> None:
        self.runner.cancel()

    def _switch(self) -> None:
        modality = self.method.value
        for key, form in self.data.items():
            self._setup.show_row(form, key == modality)
        names = [name for name, card in models.list_models().items() if card.modality == modality]
        starts: dict[str, Any] = {name: (name, "compact") for name in names}
        starts |= {title: (None, name) for title, name in _ARCHITECTURES.items()}
        self.start.set_options(starts, starts.get(DEFAULTS[modality]))

    def _file(self, suffix: str) -> Path:
        name = self.name.text().strip()
        if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
            raise UserError(
                f"{name!r} cannot name a model: use letters, digits, spaces and hyphens."
            )
        return models.user_folder() / f"{name}{suffix}"

    def _is_unfinished(self) -> bool:
        try:
            return self._file(".checkpoint").exists()
        except UserError:
            return False

    def _name_button(self) -> None:
        self.train.setText("Resume" if self._is_unfinished() else "Train")

    def _preview(self) -> None:
        self._run({}, self._show, lambda _: self.say(""))

    def _train(self) -> None:
        output, resume = self._file(SUFFIX), self._is_unfinished()
        if output.exists() or output.stem in models.list_models():
            raise UserError(f"There is already a model {output.stem}: choose another name.")
        if self.minutes.value is None:
            raise UserError("Say how many minutes to train for.")
        form, typed = self._file(FORM_SUFFIX), self._typed()
        self._try.hide()
        if not resume:
            self.watcher.forget()

        def part(event: Tiles | Report) -> None:
            if isinstance(event, Tiles) and not resume:  # the images were fit to train on
                write_text(form, json.dumps(typed), overwrite=True)
            self._setup.hide()
            self._show(event)

        def done(_: None) -> None:
            form.unlink(missing_ok=True)
            self._switch()
            self._trained = output.stem
            self._try.show()
            self.say(f"{output.stem} is ready. Try it on an image that it was not trained on.")

        run = {"output": output, "minutes": self.minutes.value, "device": self.device.value}
        self._run(run | {"resume": resume}, part, done)

    def _run(self, run: dict[str, Any], part: Callback, done: Callback) -> None:
        modality, (start, architecture) = self.method.value, self.start.value
        load = self.data[modality].loader()
        chosen = {"architecture": architecture, "batch": self.batch.value}
        chosen["learning_rate"] = self.rate.value
        settings = {key: value for key, value in chosen.items() if value}

        def work(task: Task) -> None:
            import_module("matplotlib.figure")  # here, and not on the window's thread
            train_apart(Request(modality, load(), start, settings, run), task.send, task)

        self.run(work, done, part=part, text="Reading the images…")

    def _show(self, event: Tiles | Report) -> None:
        if isinstance(event, Tiles):
            self.watcher.show_tiles(event)
            return
        self.watcher.show_report(event)
        left = event.seconds * (1 / max(event.fraction, 1e-9) - 1)
        self.say(f"Step {event.step}, {event.paired_share:.0%} paired, {left / 60:.1f} min left.")

    def _stain(self) -> None:
        StainWidget.bring_up(self.viewer, "Stain").use_model(self._trained)

    def _stopped(self) -> None:
        if self._is_unfinished():
            self.say("Stopped. Click Resume to go on, now or another day.")

    def _fields(self) -> dict[str, Any]:
        own = ("method", "minutes", "start", "batch", "rate", "device")
        data = self.data["srs"].fields() | self.data["oct"].fields()
        return {name: getattr(self, name) for name in own} | data

    def _typed(self) -> dict[str, str]:
        return {
            name: field.currentText() if isinstance(field, Choice) else field.edit.text()
            for name, field in self._fields().items()
        }

    def _recall(self) -> None:
        """Fill the form as it was for the latest unfinished run."""
        runs = models.user_folder().glob("*.checkpoint")
        for checkpoint in sorted(runs, key=lambda path: path.stat().st_mtime)[-1:]:
            with suppress(OSError, ValueError, LookupError, TypeError):
                typed = json.loads(checkpoint.with_suffix(FORM_SUFFIX).read_bytes())
                for name, field in self._fields().items():
                    setter = (
                        field.setCurrentText if isinstance(field, Choice) else field.edit.setText
                    )
                    setter(typed[name])
                self.name.setText(checkpoint.stem)
                self.say(f"{checkpoint.stem} is unfinished: click Resume, or type another name.")
        self._name_button()
