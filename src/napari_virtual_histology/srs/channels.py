"""Which channel of an image is which."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from ..errors import MissingValue, UserError
from ..image import Image

RAW = ("ch2", "ch3")
UNMIXED = ("lipid", "protein")

# In order of precedence: a channel called "CH2 (lipids)" is raw. "CH2" is also how FluoView
# numbers its detectors, which `select_channels` looks out for.
_SPELLINGS = {
    "ch2": r"(?<![a-z])ch[ _-]?2(?!\d)|(?<!\d)28[45]\d(?!\d)",
    "ch3": r"(?<![a-z])ch[ _-]?3(?!\d)|(?<!\d)29[2-4]\d(?!\d)",
    "lipid": r"(?<![a-z])lipids?(?![a-z])",
    "protein": r"(?<![a-z])proteins?(?![a-z])",
}
_OTHER_DETECTOR = re.compile(r"ch[ _-]?[014-9]", re.IGNORECASE)


def meaning(name: str) -> str | None:
    """What a channel's name says that it holds, if anything.

    >>> meaning("SRS 2845 cm-1"), meaning("CH₃"), meaning("DAPI")
    ('ch2', 'ch3', None)
    """
    name = unicodedata.normalize("NFKC", name).lower()
    return next((key for key, spelling in _SPELLINGS.items() if re.search(spelling, name)), None)


def select_channels(image: Image, channels: Sequence[str] | str | None = None) -> Image:
    """The two SRS channels of `image`, as CYX or CZYX, named and ordered as `RAW` or `UNMIXED`.

    `channels` names the image's channels in their order, with ``_`` for one to skip. Without it
    the image's own names decide. A colour image with no red is lipid (green) and protein (blue).
    """
    image = _without_time(image)
    if isinstance(channels, str):
        channels = channels.split(",")
    if image.is_rgb:
        image = _colours_as_channels(image, channels)
    elif channels:
        image = image.replace(channels=channels)
    count = image.sizes.get("C", 1)
    if count < 2:
        raise UserError(
            f"{image.name} has one channel, but SRS needs two: give a two-channel file, "
            "or the CH2 and CH3 files together (--ch2, --ch3); if it is OCT, pass --channels oct."
        )
    found = [meaning(name) for name in image.channels]
    numbered = any(_OTHER_DETECTOR.fullmatch(name) for name in image.channels)
    for first, second in () if numbered else (RAW, UNMIXED):
        if found.count(first) == found.count(second) == 1:
            start, step = found.index(first), found.index(second) - found.index(first)
            return image.replace(data=image.data[start::step][:2], channels=(first, second))
    named = f" ({', '.join(image.channels)})" if image.channels else ""
    raise MissingValue(
        f"It is not clear what the {count} channels of {image.name}{named} hold: name them in "
        "order as ch2,ch3 or lipid,protein, with _ for one to skip (--channels, or --ch2 and "
        "--ch3 if each is in a file of its own).",
        "channels",
    )


def _without_time(image: Image) -> Image:
    if "T" not in image.axes:
        return image
    if image.sizes["T"] > 1:
        raise UserError(
            f"{image.name} is a series of {image.sizes['T']} time points: use one of them, "
            "or call the axis Z if it is depth (--axes)."
        )
    return image.replace(data=image.data[0], axes=image.axes[1:])


def _colours_as_channels(image: Image, channels: Sequence[str] | None) -> Image:
    if "C" in image.axes:
        raise UserError(f"{image.name} has both channels and colours: save it with one of them.")
    colours = image.replace(axes=image.axes.replace("S", "C"), channels=())
    if channels and len(channels) == colours.shape[0]:
        return colours.replace(channels=channels)
    middle = colours.plane(colours.sizes.get("Z", 1) // 2).data[:3, ::4, ::4]
    red, *others = np.asarray(middle).mean(axis=(1, 2))
    if len(others) < 2 or red > 0.1 * sum(others):  # compression leaks a little into the red
        raise MissingValue(
            f"{image.name} is a colour picture, not a green/blue SRS export: open the SRS image, "
            "or say what red, green and blue hold, such as _,lipid,protein (--channels).",
            "channels",
        )
    return colours.replace(data=colours.data[1:3], channels=channels or UNMIXED)
