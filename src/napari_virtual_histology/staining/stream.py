"""Staining straight to a file, tile by tile, so that a killed job can go on where it stopped."""

import hashlib
import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import numpy as np

from ..errors import UserError
from ..files import PathLike, atomic_write, writing
from ..io import check_output, write
from ..io.arrays import load
from ..io.pictures import check_png
from ..io.pyramid import DiskArray
from ..progress import Progress, silent
from .cluster import Cluster
from .engine import Plan


def stain_to_file(
    plan: Plan,
    path: PathLike,
    *,
    overwrite: bool = False,
    cluster: Cluster | None = None,
    progress: Progress = silent,
) -> None:
    """Stain and save, in memory that does not grow with the image.

    Finished tiles wait in the folder ``NAME.unfinished``, from which the same plan goes on if this
    run is killed. `progress` counts the tiles, and then the saving.
    """
    path = check_output(path, overwrite)
    blank = plan.result(np.broadcast_to(np.uint8(0), plan.shape))
    if path.suffix.lower() == ".png":
        check_png(blank)
    tiles = plan.tiles()
    identity = json.dumps([blank.provenance, blank.shape, blank.pixel_size, tiles], default=repr)
    with _unfinished(path, hashlib.sha256(identity.encode()).hexdigest()) as folder:
        pixels = DiskArray(folder / "pixels", plan.shape, blank.axes, np.uint8)
        checks = DiskArray(folder / "checks", (len(tiles), 1), "YX", np.uint32)
        # A checksum, unlike a tick, also notices pixels that a power cut kept from the disk.
        wanted = {
            number: tile
            for number, (tile, check) in enumerate(zip(tiles, checks[:, 0], strict=True))
            if not check or check != zlib.crc32(pixels[tile.where].copy().data)
        }
        blocks = (
            cluster.render(plan, wanted)
            if cluster
            else zip(wanted, plan.each(plan.render, wanted.values()), strict=True)
        )
        progress(len(tiles) - len(wanted), len(tiles))
        for done, (number, block) in enumerate(blocks, len(tiles) - len(wanted) + 1):
            block = np.ascontiguousarray(block)
            pixels.put(tiles[number].where, block)
            checks.put(number, np.array([zlib.crc32(block.data)]))
            progress(done, len(tiles))
        saved = folder / f"result{path.suffix}"
        write(plan.result(load(pixels, blank.axes)), saved, overwrite=True, progress=progress)
        with atomic_write(path, overwrite) as part:
            saved.replace(part)


def notice(plan: Plan) -> str:
    """A sentence on what is left blank although the user may expect tissue; else nothing."""
    found = plan.preparation.describe()
    if found.get("levels", ()) is None:
        return "No tissue was found, so the result is blank glass: check the channels."
    return found.get("compensation", {}).get("notice") or ""


@contextmanager
def _unfinished(path: Path, identity: str) -> Iterator[Path]:
    """The folder for the work on `path`, locked, and emptied if it was left by another job."""
    outer = path.with_name(f"{path.name}.unfinished")
    folder = outer / f"job-{identity[:16]}"
    with writing(path, "mend that, and run the same command to go on"):
        outer.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(outer / "lock").acquire(timeout=0)
        except filelock.Timeout as error:
            raise UserError(f"Another job is writing {path}: wait for it, or stop it.") from error
        with held:
            for stale in {*outer.glob("job-*")} - {folder}:
                shutil.rmtree(stale)
            folder.mkdir(exist_ok=True)
            try:
                yield folder
            except (UserError, OSError):
                if not any(any(file.read_bytes()) for file in folder.glob("checks")):
                    shutil.rmtree(outer, ignore_errors=True)
                raise
    shutil.rmtree(outer, ignore_errors=True)
