"""A project on disk: every change is saved at once, and none overwrites another window's."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import UserError
from ..files import PathLike, writing
from .discover import discover
from .jsonfile import read_json, write_json
from .lab import import_lab, is_lab_folder
from .specimen import Section, Specimen

FILE_NAME = "barcode.json"
_RESTS_ON = {
    "pattern": "line_problem",
    "pixel_size": "line_problem",
    "channel": "line_problem",
    "volume": "depth_problem",
    "volume_spacing": "depth_problem",
}


class Conflict(UserError):
    """What was to be changed has been changed elsewhere since it was read."""


class Project:
    """The file ``barcode.json`` in `folder`, and its content as last read or written.

    Each change is merged into the file under a lock, so windows that work on different sections
    do not disturb each other.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.path = self.folder / FILE_NAME
        self._mutex = threading.Lock()
        self.specimen = self._read()

    @property
    def sections(self) -> tuple[Section, ...]:
        return tuple(section for section in self.specimen.sections if not section.removed)

    @property
    def removed(self) -> tuple[Section, ...]:
        return tuple(section for section in self.specimen.sections if section.removed)

    def section(self, name: str) -> Section:
        for section in self.specimen.sections:
            if section.name == name:
                return section
        raise UserError(f"{self.path} has no section {name}.")

    def relative(self, path: PathLike) -> str:
        """`path` as it is stored: relative to the folder, unless it is on another drive."""
        path = Path(path).expanduser().resolve()
        same_drive = path.anchor == self.folder.anchor
        return (Path(os.path.relpath(path, self.folder)) if same_drive else path).as_posix()

    def save(self, before: Section, after: Section) -> None:
        """Store `after`, which was made from `before`.

        Raises `Conflict` if the stored section is no longer `before`; the project then holds the
        stored one.
        """
        with self._current():
            if self.section(before.name) != before:
                raise Conflict(
                    f"{before.name} was changed in another window, and that version is now shown: "
                    "repeat your edit to replace it."
                )
            self._replace(after)

    def remove_section(self, name: str) -> None:
        """Leave a section out of every step. Its files stay, and so does the work done on it."""
        with self._current():
            self._replace(self.section(name).but(removed=True))

    def restore_section(self, name: str) -> None:
        """Bring back one of the `removed`, as it was."""
        with self._current():
            self._replace(self.section(name).but(removed=False))

    def configure(self, **settings: Any) -> None:
        """Change fields of the `Specimen`."""
        known = self.specimen
        with self._current():
            if any(getattr(known, key) != getattr(self.specimen, key) for key in settings):
                raise Conflict(
                    "This setting was changed in another window, and that value is now shown: "
                    "repeat your edit to replace it."
                )
            self._write(**settings)

    def add_new_files(self) -> int:
        """Take in images that have joined the folder, and return the number of new sections."""
        found = discover(self.folder)
        with self._current():
            count = len(self.sections)
            fresh = {(s.fluorescence, s.series): s for s in found.sections}
            kept = []
            for section in self.specimen.sections:
                other = fresh.pop((section.fluorescence, section.series), section)
                kept.append(section.but(histology=section.histology or other.histology))
            added = [s for s in fresh.values() if s.name not in {own.name for own in kept}]
            self._write(volume=self.specimen.volume or found.volume, sections=kept + added)
        return len(self.sections) - count

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Hold the file, with `specimen` brought up to date."""
        with writing(self.path, "mend that, and repeat your edit"):
            try:
                with self._mutex, FileLock(self.folder / f".{FILE_NAME}.lock", timeout=5):
                    self.specimen = self._read()
                    yield
            except Timeout as error:
                raise UserError(f"Another program holds {self.path}: repeat your edit.") from error

    def _read(self) -> Specimen:
        return read_json(self.path, Specimen, "a barcode project")

    def _replace(self, new: Section) -> None:
        self._write(sections=[new if s.name == new.name else s for s in self.specimen.sections])

    def _write(self, **changes: Any) -> None:
        specimen = _follow_settings(self.specimen, self.specimen.but(**changes))
        if specimen != self.specimen:
            write_json(self.path, specimen, overwrite=True)
            self.specimen = specimen


def _follow_settings(before: Specimen, after: Specimen) -> Specimen:
    """`after`, with the results marked that rest on a setting that has changed, and without
    sections that have turned out to be the volume or an H&E image."""
    marks: dict[str, Any] = {
        problem: f"The {key.replace('_', ' ')} has changed since this was aligned: align it again."
        for key, problem in _RESTS_ON.items()
        if getattr(before, key) != getattr(after, key)
    }
    if "depth_problem" in marks:  # it was checked against another volume, or none
        marks["checked"] = False
    taken = {after.volume, *(section.histology for section in after.sections)}
    return after.but(
        sections=[
            s.but(**marks) if marks and s.plane and not s.tuned_by_hand else s
            for s in after.sections
            if s.lines or s.fluorescence not in taken
        ]
    )


def open_project(path: PathLike) -> Project:
    """Open a project by its folder or its file.

    A folder without one gets a new project, from the lab's JSON configs if it has them and
    otherwise from the names of its images.
    """
    path = Path(path).expanduser()
    folder = path.parent if path.name == FILE_NAME else path
    if not folder.is_dir():
        raise UserError(f"{path} is not a folder: give the one that holds a specimen's images.")
    if not (folder / FILE_NAME).exists():
        specimen = import_lab(folder) if is_lab_folder(folder) else discover(folder)
        if not specimen.sections:
            raise UserError(
                f"{folder} holds no fluorescence images: put one for each section there, "
                "with names such as section_01.tif."
            )
        write_json(folder / FILE_NAME, specimen)
    return Project(folder)
