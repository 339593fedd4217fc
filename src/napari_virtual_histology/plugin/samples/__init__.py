"""File > Open Sample, and the sample folders that widgets offer."""

from collections.abc import Callable
from pathlib import Path


def cache() -> Path:
    import pooch

    return pooch.os_cache("napari-virtual-histology")


def cached_folder(name: str, fill: Callable[[Path], object]) -> Path:
    """A folder in the user's cache, which `fill` makes the first time."""
    from ...files import atomic_write

    if not (folder := cache() / name).exists():
        with atomic_write(folder) as part:
            fill(part)
    return folder
