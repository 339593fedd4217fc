import json
import struct
import zlib

import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_virtual_histology import Image, UserError, read, write
from napari_virtual_histology.io.myoct import write_myoct

STACK = np.random.default_rng(0).integers(0, 4096, (3, 2, 20, 24)).astype(np.uint16)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    tifffile.imwrite(folder / "imagej.tif", STACK, imagej=True, metadata={"unit": "um"})
    tifffile.imwrite(folder / "pages.tif", STACK, metadata=None, compression="zlib")
    tifffile.imwrite(folder / "shaped.tif", STACK, photometric="minisblack")
    write(Image(STACK, "ZCYX", 0.5, 4, ("ch2", "ch3")), folder / "ours.ome.tif")
    write(Image(STACK[0, 0], "YX", 0.5), folder / "ours.png")
    PIL.Image.fromarray(STACK[0, 0].astype(np.uint8)).save(folder / "a.jpg")
    write_myoct(Image(STACK[:, 0], "ZYX", (3, 1.4, 1)), folder / "myoct.tif")
    return sorted(folder.iterdir())


def refusal(path):
    with pytest.raises(UserError) as caught:
        read(path)
    assert "\n" not in str(caught.value)
    assert path.name in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("suffix", ["tif", "png", "oib", "dcm", "txt", "zarr", "docx"])
def test_a_file_that_is_no_image_gets_one_sentence(tmp_path, suffix, capfd):
    assert "does not exist" in refusal(tmp_path / f"a.{suffix}")
    (tmp_path / f"a.{suffix}").write_text("not an image")
    refusal(tmp_path / f"a.{suffix}")
    assert not capfd.readouterr().err


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
def test_a_file_cut_short_never_opens_with_fewer_planes(samples, tmp_path, share):
    for sample in samples:
        content = sample.read_bytes()
        (tmp_path / sample.name).write_bytes(content[: int(share * len(content))])
        refusal(tmp_path / sample.name)


@settings(max_examples=150)
@given(st.data())
def test_damage_anywhere_gives_an_image_or_a_sentence(samples, tmp_path_factory, data):
    sample = data.draw(st.sampled_from(samples))
    content = bytearray(sample.read_bytes())
    places = st.integers(0, 300) | st.integers(-300, -1)
    for place, value in data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=4)):
        content[place] = value
    path = tmp_path_factory.getbasetemp() / sample.name
    path.write_bytes(content)
    try:
        assert "YX" in read(path).axes
    except UserError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize("side", [60_000, 2**31 - 1])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_tiff_that_claims_an_absurd_size_is_refused(tmp_path, side, compression):
    tifffile.imwrite(tmp_path / "a.tif", STACK[0, 0], metadata=None, compression=compression)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages.first.tags[tag].overwrite(side, dtype=4)
    assert "limit" in refusal(tmp_path / "a.tif")


def test_absurd_ome_png_and_zarr_headers_are_refused(samples, tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", STACK, metadata={"axes": "ZCYX"})
    text = tifffile.tiffcomment(tmp_path / "a.ome.tif").replace('SizeT="1"', 'SizeT="999999999"')
    tifffile.tiffcomment(tmp_path / "a.ome.tif", text)
    assert "limit" in refusal(tmp_path / "a.ome.tif")

    png = bytearray(next(path for path in samples if path.suffix == ".png").read_bytes())
    png[16:24] = struct.pack(">II", 90_000, 90_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    assert "limit" in refusal(tmp_path / "a.png")

    write(Image(STACK[0, 0], "YX"), tmp_path / "a.zarr")
    header = tmp_path / "a.zarr/0/.zarray"
    for shape, chunk in ((10**9, 512), (9, 10**6), (10**4, 1)):
        claim = {"shape": [shape] * 2, "chunks": [chunk] * 2}
        header.write_text(json.dumps(json.loads(header.read_text()) | claim))
        assert "limit" in refusal(tmp_path / "a.zarr")
