"""The table of a project's sections."""

from collections.abc import Sequence

from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from ....barcode.specimen import STATUSES, Section

#: Translucent, so that they suit both themes.
_TINTS = {
    "unreadable": "#50e03131",
    "doubtful": "#50f08c00",
    "from stack": "#50f08c00",
    "checked": "#402f9e44",
}
_ROWS = 5


class SectionTable(QTableWidget):
    """Rows keep their order while sections are edited, so that stepping on never skips one."""

    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__(0, 4)
        self.names: list[str] = []
        self._shown: dict[int, Section] = {}
        self.setHorizontalHeaderLabels(["Section", "Status", "Sure", "Grade"])
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setShowGrid(False)
        rows, columns = self.verticalHeader(), self.horizontalHeader()
        assert rows is not None and columns is not None
        rows.hide()
        rows.setMinimumSectionSize(0)
        rows.setDefaultSectionSize(self.fontMetrics().height() + 4)
        columns.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        columns.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setFixedHeight(_ROWS * rows.defaultSectionSize() + columns.sizeHint().height() + 6)
        self.currentCellChanged.connect(self._moved)

    def sort(self, sections: Sequence[Section]) -> None:
        """Put the sections that most need a person first."""
        order = sorted(
            sections, key=lambda s: (s.removed, STATUSES.index(s.status), s.round, s.number)
        )
        self.names = [section.name for section in order]

    def fill(self, sections: Sequence[Section], current: str) -> None:
        by_name = {section.name: section for section in sections}
        self.names = [name for name in dict.fromkeys([*self.names, *by_name]) if name in by_name]
        with QSignalBlocker(self):
            self.setRowCount(len(self.names))
            for row, name in enumerate(self.names):
                if self.item(row, 0) is None or self._shown.get(row) != by_name[name]:
                    self._fill_row(row, by_name[name])
            if current in by_name:
                self.setCurrentCell(self.names.index(current), 0)

    def _fill_row(self, row: int, section: Section) -> None:
        self._shown[row] = section
        grade = section.quality.grade.replace("ungraded", "")
        sure = f"{int(100 * section.confidence + 0.05)}%" if section.lines else ""
        status = "removed" if section.removed else section.status
        for column, text in enumerate((section.name, status, sure, grade)):
            item = QTableWidgetItem(text)
            if status in _TINTS:
                item.setBackground(QColor(_TINTS[status]))
            if section.removed:
                item.setForeground(QColor("gray"))
            self.setItem(row, column, item)

    def _moved(self, row: int, _: int, before: int) -> None:
        if row not in (-1, before):
            self.chosen.emit(self.names[row])
