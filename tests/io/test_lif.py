import struct

import numpy as np
import pytest

from napari_virtual_histology import UserError, barcode, read
from napari_virtual_histology.barcode.images import read_fluorescence

PLANES = np.arange(2 * 2 * 4 * 6, dtype=np.uint8).reshape(2, 2, 4, 6)  # series, channel, y, x


def write_lif(path):
    """Two images of two channels with 0.72 µm pixels, laid out as LAS X does."""
    channel = (
        '<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" NameOfMeasuredQuantity="" '
        'Min="0" Max="255" Unit="" LUTName="Gray" IsLUTInverted="0" BytesInc="{}" BitInc="0"/>'
    )
    axis = (
        '<DimensionDescription DimID="{}" NumberOfElements="{}" Origin="0" Length="{}" Unit="m" '
        'BitInc="0" BytesInc="{}"/>'
    )
    layout = (
        f"<Channels>{channel.format(0)}{channel.format(24)}</Channels><Dimensions>"
        f"{axis.format(1, 6, 5 * 0.72e-6, 1)}{axis.format(2, 4, 3 * 0.72e-6, 6)}</Dimensions>"
    )
    images = "".join(
        f'<Element Name="Section{k + 1}"><Data><Image><ImageDescription>{layout}</ImageDescription>'
        f'</Image></Data><Memory Size="48" MemoryBlockID="MemBlock_{k}"/></Element>'
        for k in range(2)
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="slide">'
        f"<Children>{images}</Children></Element></LMSDataContainerHeader>"
    )
    content = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    for k, planes in enumerate(PLANES):
        content += struct.pack("<IIBQBI", 0x70, 34, 0x2A, planes.size, 0x2A, 10)
        content += f"MemBlock_{k}".encode("utf-16-le") + planes.tobytes()
    path.write_bytes(content)
    return path


def test_the_first_image_is_read_with_its_pixel_size(tmp_path):
    image = read(write_lif(tmp_path / "slide.lif"))
    assert (image.axes, image.pixel_size) == ("CYX", (0.72, 0.72))
    assert np.array_equal(image.data, PLANES[0])


def test_each_image_becomes_a_section_whose_channel_must_be_chosen(tmp_path):
    write_lif(tmp_path / "slide.lif")
    project = barcode.open_project(tmp_path)
    assert [section.name for section in project.sections] == ["slide Section1", "slide Section2"]
    with pytest.raises(UserError, match="2 channels"):
        read_fluorescence(project, project.sections[1])
    project.configure(channel=2)
    assert np.array_equal(read_fluorescence(project, project.sections[1]).data, PLANES[1, 1])


def test_a_cut_off_file_is_refused(tmp_path):
    path = write_lif(tmp_path / "slide.lif")
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(UserError, match="undamaged"):
        read(path)
