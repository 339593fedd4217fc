"""The Reader study widget: read a study, build one, or score it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari import Viewer
from qtpy.QtWidgets import QCheckBox, QLineEdit, QTabWidget, QTextBrowser

from ..jobs import Task
from .base import Panel
from .fields import STATED, Choice, LengthField, PathField, ask_path
from .forms import Form, Note
from .study_reading import ReadingForm

if TYPE_CHECKING:
    from ...analysis.study import Reading, Results

MAX_MODALITIES = 5
LAYOUTS = {
    True: "Give a folder for each modality (virtual, FFPE, frozen), with a subfolder of pictures "
    "for each diagnosis.",
    False: "Give a folder of real H&E pictures and one of virtual ones.",
}


class StudyWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.reader_view: ReadingForm | None = None
        self._results: Results | None = None
        self.tabs = self.form.add("", QTabWidget())
        for title, fill in (("Read", self._read), ("Build", self._build), ("Results", self._score)):
            page = Form()
            page.setContentsMargins(6, 8, 6, 6)
            fill(page)
            self.tabs.addTab(page, title)

    def closing(self) -> None:
        if self.reader_view:
            self.reader_view.stop()

    def _read(self, page: Form) -> None:
        page.add("", Note("Each answer is saved as you give it. Use the same name to resume."))
        self.handout = page.add("Study", PathField("folder", "Study"), "The folder you were given")
        self.reader = page.add("Your name", QLineEdit(), "Your answers are saved under this name")
        start = page.add(
            "", self.main_button("Start reading", self._start, "Show the first open case")
        )
        self.reader.returnPressed.connect(start.click)

    def _start(self) -> None:
        folder, reader = self.handout.need(), self.reader.text()

        def work(task: Task) -> "Reading":
            from ...analysis.study import Reading

            return Reading(folder, reader)

        self.run(work, self._begin)

    def _begin(self, reading: "Reading") -> None:
        if not self.isVisible():  # closed meanwhile: leave the viewer as it is
            return
        self.form.show_row(self.tabs, False)  # they name folders, and results would give cases away
        self.reader_view = self.form.add("", ReadingForm(self, reading))
        self.reader_view.stopped.connect(self._end)

    def _end(self) -> None:
        if self.reader_view:
            self.reader_view.deleteLater()
        self.reader_view = None
        self.form.show_row(self.tabs, True)

    def _build(self, page: Form) -> None:
        self._page = page
        questions = Choice({"Diagnosis": True, "Real or virtual": False})
        self.diagnosis = page.add("Question", questions, "What the readers are asked")
        self._layout = page.add("", Note())
        self.folders = {
            name: (PathField("folder", name), LengthField(placeholder=STATED))
            for name in ("Real", "Virtual", *(f"Modality {n + 1}" for n in range(MAX_MODALITIES)))
        }
        for name, (folder, size) in self.folders.items():
            page.add(name, folder, "A folder of H&E pictures")
            page.add("    Pixel size", size, "For the files in this folder that state none")
            folder.changed.connect(self._show_folders)
        self.whole = page.add(
            "",
            QCheckBox("Show each picture whole"),
            "Otherwise all are cut to the smallest, so that their size tells nothing",
        )
        page.add("", self.main_button("Build…", self._make, "Choose a name for the study's folder"))
        self.diagnosis.changed.connect(self._show_folders)
        self._show_folders()

    def _wanted(self) -> list[str]:
        names = list(self.folders)
        return names[2:] if self.diagnosis.value else names[:2]

    def _show_folders(self) -> None:
        """The folders that are filled in, and one more."""
        self._layout.say(LAYOUTS[self.diagnosis.value])
        wanted = self._wanted()
        empty = [name for name in wanted if not self.folders[name][0].value]
        for name, (folder, size) in self.folders.items():
            spare = self.diagnosis.value and name in empty[1:]
            self._page.show_row(folder, name in wanted and not spare)
            self._page.show_row(size, name in wanted and name not in empty)

    def _make(self) -> None:
        diagnosis, whole = self.diagnosis.value, self.whole.isChecked()
        given: list[tuple[Path, float | None, str]] = []
        for name in self._wanted():
            folder, size = self.folders[name]
            if folder.value or not (diagnosis and given):
                given.append((folder.need(), size.value, "" if diagnosis else name.lower()))
        if not (target := ask_path(self, "save", "Name the study's folder", start="study")):
            return

        def work(task: Task) -> object:
            from ...analysis.study import Source, build_study

            sources = [Source(*one) for one in given]
            return build_study(sources, target, diagnosis=diagnosis, whole=whole, progress=task)

        self.run(work, partial(self._built, target), text="Building…")

    def _built(self, target: Path, built: object) -> None:
        self.handout.set_value(target / "for-readers")
        self.study.set_value(target)
        self.say(f"{built} Give the readers its folder for-readers, and keep key.json to yourself.")

    def _score(self, page: Form) -> None:
        self.study = page.add("Study", PathField("folder", "Study"), "The folder with key.json")
        self.returned = page.add(
            "Sent back",
            PathField("folder", "Answers from elsewhere (optional)"),
            "A folder with the answers of readers who worked on a copy",
        )
        page.add("", self.main_button("Score", self._count, "Score the answers so far"))
        self._scores = page.add("", Form())
        self.tables = self._scores.add("", QTextBrowser())
        self.tables.setMinimumHeight(340)
        self.tables.setLineWrapMode(QTextBrowser.LineWrapMode.NoWrap)
        tip = "The tables (HTML), or every answer (CSV)"
        self._scores.add("", self.run_button("Save…", self._export, tip))
        self._scores.hide()

    def _count(self) -> None:
        folder, returned = self.study.need(), self.returned.value

        def work(task: Task) -> "Results":
            from ...analysis.study import study_results

            return study_results(folder, [returned] if returned else [])

        self.run(work, self._scored)

    def _scored(self, results: "Results") -> None:
        self._results = results
        self.tables.setHtml("".join(table.html() for table in results.tables))
        self._scores.show()

    def _export(self) -> None:
        if results := self._results:
            formats = "Report (*.html);;Every answer (*.csv)"
            self.save("results.html", formats, lambda path, _: results.save(path, overwrite=True))
