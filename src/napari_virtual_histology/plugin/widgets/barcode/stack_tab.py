"""The stack: where each section lies, against its number."""

from functools import partial
from typing import TYPE_CHECKING, Any

from ....barcode.stack import fit_stacks
from ..fields import NumberField
from ..forms import Note
from ..plot import COLOURS, Plot
from .tab import Tab

if TYPE_CHECKING:
    from .workspace import Workspace

_KINDS = {
    "measured": {"marker": "o", "color": COLOURS[0]},
    "outlier": {"marker": "X", "color": "#e03131"},
    "from stack": {"marker": "o", "color": COLOURS[1], "facecolor": "none"},
}


class StackTab(Tab):
    def __init__(self, work: "Workspace") -> None:
        super().__init__(work)
        self.plot = self.add("", Plot(work.dock.viewer, 190))
        self.summary = self.add("", Note())
        self.boxes = {
            "number": self.add(
                "Section number", NumberField(1e6, decimals=0), "Its place in the order of cutting"
            ),
            "round": self.add(
                "Cutting round", NumberField(1e6, decimals=0), "Sections of one round are parallel"
            ),
        }
        for field, box in self.boxes.items():
            box.valueChanged.connect(work.editing(partial(self._store, field)))
        self._picking = False

    def refresh(self) -> None:
        sections, editor = self.work.project.sections, self.work.editor
        for field, box in self.boxes.items():
            box.set_value(getattr(editor.section, field) if editor else 0)
        stacks = fit_stacks(sections)
        axes = self.plot.clear()
        points: dict[str, list[tuple[int, float, str]]] = {kind: [] for kind in _KINDS}
        lines = []
        for number, stack in stacks.items():
            own = sorted((s for s in sections if s.round == number), key=lambda s: s.number)
            axes.plot([s.number for s in own], [stack.expected(s) for s in own], color="grey", lw=1)
            for s in own:
                if plane := s.final_plane:
                    outlier = stack.objection(s, plane, s.pivot)
                    kind = "outlier" if outlier else "from stack" if s.from_stack else "measured"
                    points[kind].append((s.number, stack.distance(plane, s.pivot), s.name))
            unit = "× the requested depth" if stack.by_depth else "µm per section"
            used = f"{len(stack.members)} of {len(own)} sections"
            lines.append(f"Round {number}: {abs(stack.slope):.3g} {unit}, from {used}.")
        for kind, found in points.items():
            if found:
                x, y, names = zip(*found, strict=True)
                axes.scatter(x, y, label=kind, picker=6, zorder=3, **_KINDS[kind]).names = names
        if editor:
            axes.axvline(editor.section.number, color="grey", lw=6, alpha=0.25)
        if stacks:
            axes.legend()
        axes.set(xlabel="Section number", ylabel="Depth of cut (µm)")
        axes.locator_params(axis="x", integer=True)
        self.plot.draw()
        if not self._picking:
            self._picking = self.plot.canvas.mpl_connect("pick_event", self._pick) is not None
        self.summary.say(
            "\n".join(lines) or "A stack needs at least two sections that agree: press Align all."
        )

    def _store(self, field: str) -> None:
        self.editor.change(**{field: round(self.boxes[field].value())})

    def _pick(self, event: Any) -> None:
        self.work.open_section(event.artist.names[event.ind[0]])
