"""Each command from start to saved file, beside the same job in a Python that is already running.

The difference is what starting costs. ``stain`` on SRS is in ``bench_stain`` and ``bench_slides``.
"""

import io
import shutil
import subprocess
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
from slide_data import COMMAND, tile_grid
from timing import Row, best_time

import napari_virtual_histology as nvh
from napari_virtual_histology.cli import build_app
from napari_virtual_histology.phantoms import oct_scan
from napari_virtual_histology.phantoms.barcode import write_specimen
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.training.pairs_dataset import build_dataset

TRAINING = "--steps 5 --device cpu -o out/a.safetensors"


def jobs(scale):
    """Write inputs `scale` times the smallest, and yield (command, input, arguments)."""
    side = 512 * scale
    phantom = srs_phantom(side, seed=55)
    he, plane = phantom.he(), f"{side}²"
    nvh.write(phantom.image, "raw.tif")
    nvh.write(he.replace(data=np.rot90(he.data)), "real.tif")
    nvh.write(he, "virtual.tif")
    yield "info", plane, "raw.tif"
    for command in ("unmix", "render", "reliability"):
        yield command, plane, "raw.tif -o out/a.tif"
    yield "explore", plane, "raw.tif -o out/a.csv"
    yield "evaluate", plane, "virtual.tif real.tif -o out/a.html"
    yield "train src-gan", f"5 steps, {plane}", f"--srs raw.tif --he real.tif {TRAINING}"
    for kind in ("real", "virtual"):
        Path(kind).mkdir()
        for number in range(3):
            nvh.write(he.replace(data=np.roll(he.data, number, 0)), f"{kind}/{number}.tif")
    yield "study build", f"6 × {plane}", "--real real --virtual virtual -o out/study"

    nvh.write(srs_phantom((8 * scale, 256, 256), seed=56, decay=(90, 90)).image, "stack.tif")
    yield "compensate", f"{8 * scale} × 256²", "stack.tif -o out/a.tif"
    count = 1 + scale
    tile_grid(count).save(Path("tiles"))
    yield "stitch", f"{count**2} tiles", f"tiles --grid {count}x{count} -o out/a.tif"

    volume, scans = oct_scan.skin_volume(57, 2 * scale**2), f"{2 * scale**2} B-scans"
    nvh.write(volume, "oct.tif")
    yield "stain", scans, "oct.tif -o out/a.tif"
    oct_scan.write_scan(oct_scan.focus_stack(volume, np.arange(12) * 25.0, 80, 200), Path("scan"))
    for command in ("oct stitch", "oct overview"):
        yield command, f"12 × {scans}", "scan -o out/a.tif"

    if scale > 1:  # a specimen has one size, and takes a while to simulate
        write_specimen("specimen", seed=2001, sections=6)
        yield "barcode detect", "a section", "specimen/section_03_fluorescence.ome.tif"
        yield "barcode align", "6 sections", "out/specimen"
        nvh.barcode.align(nvh.barcode.open_project("specimen"))
        yield "barcode export", "6 sections", "specimen -o out/pairs"
        yield "oct dataset", "6 sections", "specimen --grade ungraded --test-share 0 -o out/pairs"
        build_dataset(["specimen"], "pairs", grade="ungraded", test_share=0)
        yield "train pix2pix", "5 steps", f"pairs {TRAINING}"


def afresh(job, words):
    """The time of ``job(words)`` with an empty folder for results."""
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    if "out/specimen" in words:
        shutil.copytree("specimen", "out/specimen")
    return best_time(lambda: job(words), 1)


def in_a_process(words):
    subprocess.run([*COMMAND, *words], check=True, capture_output=True)


def in_python(words):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        build_app()(words, standalone_mode=False)


def run():
    for scale in (1, 4):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for command, size, arguments in jobs(scale):
                words = f"{command} {arguments}".split()
                if scale == 1:
                    afresh(in_python, words)  # its imports
                ours, running = (afresh(job, words) for job in (in_a_process, in_python))
                yield Row(f"`{command}`, {size}", ours, "in a running Python", running)
