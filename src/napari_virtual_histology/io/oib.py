"""The files inside an Olympus OIB."""

from io import BytesIO
from pathlib import Path, PurePosixPath
from threading import Lock

import oiffile


class Archive(oiffile.CompoundFile):
    """oiffile follows a damaged chain of sectors round and round. This stops at a second visit."""

    def __init__(self, path: Path) -> None:
        self._visited: set[object] = set()
        self._lock = Lock()
        super().__init__(path)

    def names(self) -> dict[str, str]:
        """The stream that holds each file, by the name that the file has in an OIF folder."""
        streams = {PurePosixPath(stream).name: stream for stream in self.files()}
        index = oiffile.SettingsFile(BytesIO(self.content("OibInfo.txt")))["OibSaveInfo"]
        return {
            PurePosixPath(name).name: streams[key]
            for key, name in index.items()
            if key.startswith("Stream")
        }

    def content(self, stream: str) -> bytes:
        with self._lock:
            self._visited.clear()
            return self.open_file(stream).read()

    def _sec_read(self, secid: int, /) -> bytes:
        self._visit(secid)
        return super()._sec_read(secid)

    def _mini_sec_read(self, secid: int, /) -> bytes:
        self._visit(("short", secid))
        return super()._mini_sec_read(secid)

    def _visit(self, sector: object) -> None:
        if sector in self._visited:
            raise ValueError("its sectors run in a circle")
        self._visited.add(sector)
