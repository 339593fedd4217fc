"""Staining SRS, and its single steps. The peers are ``monai`` and ``falsecolor``."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from published import published_seconds
from timing import Row, best_time

import napari_virtual_histology as nvh
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.staining.runners import deployed

PUBLISHED = "published pipeline"


def raw_image(side, pixel_size=0.5):
    """All tissue, so that no tile is skipped."""
    image = srs_phantom(min(side, 1024), pixel_size, seed=side, glass=0).image
    return image.replace(data=np.tile(image.data, (1, *[-(-side // 1024)] * 2)))


def through_python():
    for side, um in ((512, 0.5), (1024, 0.354), (2048, 0.5), (4096, 0.5)):
        image = raw_image(side, um)
        seconds = best_time(lambda image=image: nvh.stain(image, device="cpu"), 4)
        yield Row(
            f"`nvh.stain`, raw {side}² at {um} µm",
            seconds,
            PUBLISHED,
            published_seconds((side, side)),
        )
    network = deployed(nvh.models.load_model("srs-brain"), "cpu")
    tile = torch.rand(1, 2, *[1024 + 2 * network.halo] * 2).to(memory_format=torch.channels_last)
    seconds = 16 * best_time(lambda: network(tile, with_halo=True), 5)
    yield Row("the network alone, 4096²", seconds, PUBLISHED, published_seconds((4096, 4096)))


def through_the_command():
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "raw.ome.tif"), Path(folder, "he.ome.tif")
        command = [sys.executable, "-m", "napari_virtual_histology"]
        for side in (1024, 4096):
            nvh.write(raw_image(side), source, overwrite=True)
            job = [*command, "stain", source, "-o", output, "--overwrite", "--device", "cpu"]
            seconds = best_time(
                lambda job=job: subprocess.run(job, check=True, capture_output=True), 2
            )
            yield Row(
                f"`stain` command, {side}², start to saved file",
                seconds,
                PUBLISHED,
                published_seconds((side, side)),
            )
    ours, bare = (
        best_time(lambda job=job: subprocess.run(job, check=True, capture_output=True))
        for job in ([*command, "--help"], [sys.executable, "-c", "import typer"])
    )
    yield Row("`--help`", ours, "importing typer", bare)


def against_peers(side):
    import falsecolor.coloring as falsecolor
    from monai.inferers import sliding_window_inference

    raw = raw_image(side)
    unmixing = nvh.srs.estimate_unmixing(raw)
    inverse, dark = np.linalg.inv(unmixing.matrix), np.reshape(unmixing.dark, (2, 1, 1))
    yield Row(
        f"unmixing, {side}²",
        best_time(lambda: nvh.srs.unmix(raw, unmixing)),
        "NumPy tensordot",
        best_time(lambda: np.tensordot(inverse, raw.data - dark, 1)),
    )
    image = nvh.srs.unmix(raw, unmixing)
    plan = nvh.staining.plan(image, device="cpu")
    prepared, network = plan.prepared(None), plan.model.network
    yield Row(
        f"tiled inference, {side}²",
        best_time(plan.run),
        "MONAI sliding window, same network",
        best_time(lambda: sliding_window_inference(prepared, 512, 4, network, mode="gaussian")),
    )
    lipid, protein = image.data.clip(0)
    yield Row(
        f"H&E lookup table, {side}²",
        best_time(lambda: nvh.srs.render(image)),
        "falsecolor",
        best_time(lambda: falsecolor.falseColor(protein, lipid)),
    )


def run():
    yield from through_python()
    yield from through_the_command()
    for side in (1024, 2048):
        yield from against_peers(side)
