"""One DICOM image, such as a strip of one channel from an Invenio NIO."""

from pathlib import Path

from ..image import Image
from . import metadata
from .arrays import check_expansion


def read_dicom(path: Path) -> Image:
    import pydicom

    file = pydicom.dcmread(path)
    samples = int(file.get("NumberOfFrames") or 1) * file.Rows * file.Columns * file.SamplesPerPixel
    check_expansion(samples * file.BitsAllocated // 8, path.stat().st_size, path)
    spacing = file.get("PixelSpacing") or file.get("ImagerPixelSpacing") or (None, None)
    data = file.pixel_array
    axes = "YXS" if file.SamplesPerPixel > 1 else "YX"
    return Image(
        data,
        "Z" * (data.ndim - len(axes)) + axes,
        pixel_size=metadata.pixel_size(*(metadata.microns(mm, "mm") for mm in spacing)),
        name=metadata.image_name(path),
    )
