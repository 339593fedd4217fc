"""A step of each compact network against its paper's, and staining on a GPU if there is one."""

import torch
from bench_stain import raw_image
from timing import Row, best_time

import napari_virtual_histology as nvh
from napari_virtual_histology.analysis.ablation.oct import section
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.training import SrcGan, SrcGanSettings, load_srs_data
from napari_virtual_histology.training.loop import Run
from napari_virtual_histology.training.pix2pix import Pix2Pix, Pix2PixSettings
from napari_virtual_histology.training.team import Team


def seconds_per_megapixel(objective, batch, crop):
    """At the end of the curriculum, where a step costs most."""
    run = Run(objective, Team("cpu"))
    return best_time(lambda: run.advance(0.9), 4) * 1e6 / (batch * crop**2)


def run():
    data = load_srs_data([srs_phantom(512, seed=1).image], [srs_phantom(512, seed=2).he()])
    paper = SrcGanSettings("paper", batch=1, crop=512, anchor=0, augment=False)
    ours, theirs = (
        seconds_per_megapixel(SrcGan(data, one), one.batch, one.crop)
        for one in (SrcGanSettings(), paper)
    )
    yield Row("SRC-GAN training, per megapixel", ours, "the paper's configuration", theirs)
    objectives = (Pix2Pix([section(3)[:2]], Pix2PixSettings(name)) for name in ("compact", "paper"))
    ours, theirs = (seconds_per_megapixel(one, one.batch, one.crop) for one in objectives)
    yield Row("pix2pix training, per megapixel", ours, "the paper's configuration", theirs)
    if torch.cuda.is_available():
        image = raw_image(8192)
        gpu, cpu = (best_time(lambda d=d: nvh.stain(image, device=d)) for d in ("cuda", "cpu"))
        yield Row("`nvh.stain` on CUDA, raw 8192² (256 frames)", gpu, "this machine's CPU", cpu)
