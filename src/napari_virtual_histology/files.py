"""Writing files so that a crash or a full disk never damages what is already there."""

import glob
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .errors import UserError

PathLike = str | os.PathLike[str]

_REPLACED = "replaced"


class WriteError(UserError):
    """The disk refused. `strerror` says why, as in an `OSError`."""

    strerror = ""


@contextmanager
def writing(path: Path, cure: str = "mend that, or choose another place") -> Iterator[None]:
    """Turn a refusal of the disk into a sentence about `path`, whichever inner file it met."""
    try:
        yield
    except (OSError, WriteError, RuntimeError) as error:
        # torch.save fails again as it closes the file, which hides the cause.
        cause = error.__context__ if isinstance(error, RuntimeError) else error
        if not isinstance(cause, OSError | WriteError):
            raise
        reason = cause.strerror or str(cause)
        refusal = WriteError(f"Cannot write {path} ({reason}): {cure}.")
        refusal.strerror = reason
        raise refusal from error


def check_target(path: PathLike, overwrite: bool = False) -> Path:
    """Refuse an output path that cannot be used. Call it before a long job as well."""
    path = Path(path).expanduser()
    if path.exists() and not overwrite:
        raise UserError(f"{path} already exists: choose another name, or pass --overwrite.")
    return path


@contextmanager
def atomic_write(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path in a `scratch_folder`, and rename it to `path` if the block succeeds.

    The block creates a file or a folder there, and may keep other files beside it. Its name ends
    in ``.part``, so that nothing takes it for a result; tell the writer which format to use.
    """
    path = check_target(path, overwrite)
    with writing(path), scratch_folder(path) as folder:
        part = folder / "new.part"
        yield part
        inside = part.rglob("*") if path.exists() else ()  # slow, so only if there is much to lose
        for file in filter(Path.is_file, [part, *inside]):
            with file.open("rb+") as opened:
                os.fsync(opened.fileno())
        check_target(path, overwrite)
        if part.is_dir() and path.is_dir():  # a rename cannot replace a folder
            path.replace(folder / _REPLACED)
        part.replace(path)


def write_text(path: PathLike, text: str, overwrite: bool = False) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path, overwrite) as part:
        part.write_text(text, encoding="utf-8", newline="")


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """A hidden folder beside `path`, for the length of the block.

    Those that killed processes left for the same `path` are cleared first. A folder in use is
    known by its lock, which the system drops when its process dies.
    """
    from filelock import FileLock  # slow to import, and ``--help`` does without it

    prefix = f".{path.name[:48]}.{zlib.crc32(os.fsencode(path.name)):08x}"
    path.parent.mkdir(parents=True, exist_ok=True)
    for left in list(path.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.part")):
        with suppress(OSError):  # in use, or another user's
            with FileLock(left.with_suffix(".lock"), timeout=0):
                _clear(left, path)
            left.with_suffix(".lock").unlink()
    folder = path.with_name(f"{prefix}{uuid.uuid4().hex[:8]}.part")
    with ExitStack() as afterwards:
        afterwards.callback(folder.with_suffix(".lock").unlink, missing_ok=True)
        with suppress(OSError):  # a share that has no locks is written to, but never cleared
            afterwards.enter_context(FileLock(folder.with_suffix(".lock"), thread_local=False))
        folder.mkdir()
        afterwards.callback(_clear, folder, path)
        yield folder


def _clear(folder: Path, path: Path) -> None:
    """Delete a scratch folder. If `path` was moved there and never replaced, it is put back."""
    if (folder / _REPLACED).exists() and not path.exists():
        (folder / _REPLACED).replace(path)
    shutil.rmtree(folder, ignore_errors=True)
