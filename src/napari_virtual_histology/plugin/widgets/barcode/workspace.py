"""An open project: its table, the open section, and a tab for each step of the work."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QCheckBox, QPushButton, QSizePolicy, QTabWidget

from ....barcode.editing import Editor, History
from ....barcode.export import export_pairs
from ....barcode.images import read_volume
from ....barcode.project import Project
from ....barcode.reslice import Volume
from ....barcode.specimen import Section
from ....barcode.unattended import align
from ....errors import MissingValue, UserError
from ...jobs import Task
from ..fields import ask_path
from ..forms import Form, row
from .canvas import Canvas, Tool
from .fine_tab import FineTab
from .grade_tab import GradeTab
from .he_tab import HistologyTab
from .histology import Histology
from .keys import add_shortcuts, key_actions
from .lines_tab import LinesTab
from .setup_tab import SetupTab
from .stack_tab import StackTab
from .tab import Tab
from .table import SectionTable

if TYPE_CHECKING:
    from .widget import BarcodeWidget


class Workspace(Form):
    """While a job of the dock runs, sections can be browsed but not edited."""

    def __init__(self, dock: "BarcodeWidget", project: Project) -> None:
        super().__init__()
        self.dock, self.project = dock, project
        self.editor: Editor | None = None
        self.histology = Histology()
        self.volume: Volume | None = None
        self._name = ""
        self._volume_source: object = None
        self._histories: dict[str, History] = defaultdict(History)
        self._framed: bool | None = None
        keys = key_actions(self)
        self.canvas = Canvas(dock.viewer, self._use_tool, keys)
        add_shortcuts(dock, keys)

        tooltip = "Lines, stack, H&E and depth of every section; your edits are kept"
        align_all = dock.main_button("Align all", self._align, tooltip)
        export = dock.run_button("Export…", self._export, "Write the pairs into a new folder")
        self.add("", row(align_all, export))
        self.table = self.add("", SectionTable(), "The doubtful come first; Page Down steps on")
        self.table.chosen.connect(self.open_section)
        self.checked = QCheckBox("Checked")
        self.checked.setToolTip("You accept this section as it is (key C, which also steps on)")
        self.checked.clicked.connect(self.editing(lambda: self.check(self.checked.isChecked())))
        self.undo = self.edit_button("Undo", lambda: self.tab.editor.undo(), "Ctrl+Z")
        self.redo = self.edit_button("Redo", lambda: self.tab.editor.redo(), "Ctrl+Shift+Z")
        tooltip = "Leave this section out of the stack and the export. Its files and edits stay."
        self.remove = dock.button("Remove", self._remove, tooltip)
        self._edits = self.add("", row(self.checked, self.undo, self.redo, self.remove))

        self.lines, self.stack, self.he = LinesTab(self), StackTab(self), HistologyTab(self)
        self.fine, self.grades, self.setup = FineTab(self), GradeTab(self), SetupTab(self)
        self._tabs = self.lines, self.stack, self.he, self.fine, self.grades, self.setup
        self.tabs = self.add("", QTabWidget())
        self.tabs.setStyleSheet("QTabBar::tab { padding: 3px 5px; min-width: 0; }")
        titles = ("Lines", "Stack", "H&&E", "Fine", "Grade", "Setup")
        for title, tab in zip(titles, self._tabs, strict=True):
            tab.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            self.tabs.addTab(tab, title)
        self.tabs.currentChanged.connect(dock.guarded(self.refresh))
        self.tabs.tabBarClicked.connect(dock.coalesced(self.canvas.take_keys))
        dock.watch(dock.viewer.scene.camera.events.zoom, self.canvas.follow_zoom)
        dock.runner.started.connect(partial(self._hold, True))
        dock.runner.idle.connect(partial(self._hold, False))
        dock.runner.cancelled.connect(dock.guarded(lambda: self._reopen("Cancelled.")))

    @property
    def tab(self) -> Tab:
        return self._tabs[self.tabs.currentIndex()]

    def take(self, project: Project) -> None:
        self.project, self._name = project, ""
        self._histories.clear()
        new = all(section.status == "new" for section in project.sections)
        self.reload("Press Align all, or click the lines of this section." * new)

    def reload(self, text: str = "") -> None:
        """Read the volume if it has changed, and then the open section."""
        project = self.project
        source = project.folder, project.specimen.volume, project.specimen.volume_spacing
        if source == self._volume_source:
            self._reopen(text)
            return

        def load(task: Task) -> Volume | UserError | None:
            try:
                if volume := read_volume(project, task):
                    volume.trace_surface(task)
            except UserError as error:  # the lines can be picked without it
                return error
            return volume

        def loaded(result: Volume | UserError | None) -> None:
            if not isinstance(result, UserError):
                self._volume_source, self.volume = source, result
            self._reopen(result if isinstance(result, UserError) else text)

        self.dock.loader.cancel()
        self.editor = self.volume = self._volume_source = None
        self.refresh()
        self.dock.run(load, loaded, text="Reading the OCT volume…")

    def open_section(self, name: str, then: str | UserError = "") -> None:
        """Read a section's images in the background, show it, and say `then` if it is given."""
        self._name, self.editor = name, None
        self._list()
        project, volume, history = self.project, self.volume, self._histories[name]

        def load(task: Task) -> tuple[Editor, Histology]:
            editor = Editor(project, name, volume, history)
            task.check()
            return editor, Histology(editor)

        def loaded(result: tuple[Editor, Histology]) -> None:
            self.editor, self.histology = result
            self.lines.selected = self.he.pending = self._framed = None
            self.refresh()
            if isinstance(then, UserError):
                self.dock.fail(then)
            elif then:
                self.dock.say(then)

        if not self.dock.closed:
            self.dock.loader.start(load, loaded)

    def step(self, by: int) -> None:
        """Open the next or the previous section of the table."""
        names = self.table.names
        if self._name in names and 0 <= (to := names.index(self._name) + by) < len(names):
            self.open_section(names[to])

    def check(self, checked: bool) -> None:
        editor = self.tab.editor
        if editor.section.plane is None:
            raise UserError(f"{editor.section.name} has no plane to accept: mark its lines first.")
        editor.change(checked=checked)

    def refresh(self, repaint: bool = True) -> None:
        """Show the project and the open section as they are saved."""
        editor, tab = self.editor, self.tab
        self._list()
        self.checked.setChecked(bool(editor and editor.section.checked))
        self.undo.setEnabled(bool(editor and editor.history.done))
        self.redo.setEnabled(bool(editor and editor.history.undone))
        tab.refresh()
        if editor is None or not repaint or self.dock.closed:
            return
        self.canvas.show_section(editor.image)
        if not (tab is self.he and tab.wide):
            self.canvas.hide("H&E original")
        tab.paint()
        self.canvas.take_mouse()
        if self._framed != tab.wide:
            self._framed = tab.wide
            self.canvas.frame(tab.wide)
        if not self.dock.runner.busy:
            self.dock.say(editor.section.problem, failed=not editor.section.checked)

    def editing(self, action: Callable[[], object], repaint: bool = True) -> Callable[..., None]:
        """`action` as a slot that edits the open section and then shows it, even after an error."""

        def edit() -> None:
            if self.dock.runner.busy or (editor := self.editor) is None:
                return
            histology = editor.section.histology
            try:
                action()
            finally:
                self.refresh(repaint)
            if editor.section.histology != histology:
                self.open_section(self._name)

        return self.dock.guarded(edit)

    def edit_button(self, text: str, action: Callable[[], object], tooltip: str) -> QPushButton:
        button = self.dock.button(text, self.editing(action), tooltip)
        button.clicked.connect(self.canvas.take_keys)
        return button

    def run_edit(self, work: Callable[[Task], Section], text: str) -> None:
        """Make a new version of the open section in the background, and save it."""
        editor = self.tab.editor

        def done(section: Section) -> None:
            try:
                editor.commit(section)
            finally:
                self.refresh() if self.editor is editor else self.open_section(self._name)
            self.dock.say(section.problem, failed=True)

        self.dock.run(work, done, text=text)

    def meet(self, error: Exception) -> None:
        """Show the field that `error` asks for, and no picture of a section that is not open."""
        if isinstance(error, MissingValue):
            self.tabs.setCurrentWidget(self.setup)
        if self.editor is None:
            self.canvas.hide(*self.canvas.layers)

    def close_down(self) -> None:
        self.dock.loader.cancel()
        self.canvas.clear()

    def _list(self) -> None:
        self.table.fill(self.project.specimen.sections, self._name)
        is_removed = any(section.name == self._name for section in self.project.removed)
        self.remove.setText("Restore" if is_removed else "Remove")

    def _remove(self) -> None:
        """Remove or restore the chosen section, even one whose images cannot be read."""
        name = self._name
        if self.project.section(name).removed:
            self.project.restore_section(name)
            text = f"{name} is back."
        else:
            self.project.remove_section(name)
            text = f"{name} is left out. Its files stay, and Restore brings it back."
        self._histories.pop(name, None)
        self.open_section(name, text)

    def _reopen(self, then: str | UserError) -> None:
        self.table.sort(self.project.specimen.sections)
        if names := self.table.names:
            self.open_section(self._name if self._name in names else names[0], then)

    def _use_tool(self, use: Callable[[Tool], None], final: bool) -> None:
        if final:
            self.editing(lambda: use(self.tab))()
        elif self.editor and not self.dock.runner.busy:
            self.dock.guarded(lambda: use(self.tab))()

    def _hold(self, held: bool) -> None:
        self.tabs.setEnabled(not held)
        self._edits.setEnabled(not held)

    def _align(self) -> None:
        project, volume = self.project, self.volume

        def work(task: Task) -> UserError | None:
            try:
                align(project, volume, task)
            except UserError as error:  # the sections before it have changed, so show them
                return error
            return None

        def done(error: UserError | None) -> None:
            if error:
                self._reopen(error)
                return
            aligned, total = sum(s.trusted for s in project.sections), len(project.sections)
            others = " The others come first in the table." * (aligned < total)
            self._name = ""
            self.reload(f"{aligned} of {total} sections are aligned.{others}")

        self._histories.clear()
        self.dock.run(work, done, text="Aligning…")

    def _export(self) -> None:
        names = (self.project.folder / f"pairs {n}".removesuffix(" 1") for n in count(1))
        start = str(next(path for path in names if not path.exists()))
        if not (folder := ask_path(self, "save", "Name a new folder for the pairs", start=start)):
            return
        slides = self.setup.slide_configs.isChecked()
        write = partial(
            export_pairs, self.project, folder, slide_configs=slides, volume=self.volume
        )

        def done(manifest: dict[str, Any]) -> None:
            written, skipped = len(manifest["pairs"]), manifest["skipped"]
            text = f"Exported {written} of {written + len(skipped)} sections to {folder.name}."
            if skipped:
                text += f" {skipped[0]['section']} is not ready: {skipped[0]['reason']}"
            self.dock.say(text)

        self.dock.run(lambda task: write(progress=task), done, text="Exporting…")
