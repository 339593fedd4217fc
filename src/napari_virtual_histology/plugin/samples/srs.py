"""The two SRS planes: a phantom inside the package, and a real one to download."""

from pathlib import Path

from ...errors import UserError
from ...io import read
from ..layers import LayerData, layer_data
from . import cache

PHANTOM = Path(__file__).with_name("srs_brain.ome.tif")

#: Cleared human brain from Liu et al., Science Advances 2024. No model has trained on this plane.
REAL_URL = (
    "https://raw.githubusercontent.com/Zhijie-Liu/Virtual-Staining/d689dbe/"
    "0504-3/0504-3-RGB-adjusted006.tif"
)
REAL_HASH = "sha256:d8e78d1d0601d8f2ecc3c45d53b5d0b3a4b4e1b19912ce2fafe6fd0a3fa4b5b2"
REAL_PIXEL_SIZE = 0.354


def srs_brain() -> list[LayerData]:
    return layer_data(read(PHANTOM))


def srs_brain_real() -> list[LayerData]:
    from ..waiting import wait_for

    return wait_for(lambda _: _real_plane(), "Downloading a real plane…") or []


def _real_plane() -> list[LayerData]:
    """It is downloaded once, into the user's cache."""
    import pooch

    try:
        path = pooch.retrieve(
            REAL_URL,
            REAL_HASH,
            "srs_brain_real.tif",
            cache(),
            downloader=pooch.HTTPDownloader(timeout=15),
        )
    except OSError as error:
        raise UserError(
            f"Cannot download {REAL_URL}: check the connection, or open the phantom instead."
        ) from error
    except ValueError as error:
        raise UserError(
            f"{REAL_URL} is not the file that was expected: open the phantom instead."
        ) from error
    return layer_data(read(path, pixel_size=REAL_PIXEL_SIZE))
