"""Every kind of write, stopped in mid-file by a kill and by a full disk.

A limit on the size of files does both: a write past it fails, or kills if its signal is let in.
"""

import multiprocessing
import os
import shutil
import signal
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest

from napari_virtual_histology import Image, UserError, read, write
from napari_virtual_histology.files import atomic_write, write_text
from napari_virtual_histology.io import Pyramid

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

TESTS = Path(__file__).parent
PICTURE = Image(np.random.default_rng(0).integers(0, 255, (40, 600, 3), np.uint8), "YXS", 0.5)


@pytest.fixture(autouse=True)
def no_thread_pool():
    """OpenCV's does not survive a fork."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)
    yield
    cv2.setNumThreads(threads)


def image(name):
    return lambda folder: lambda: write(PICTURE, folder / name, overwrite=True)


def model(folder):
    from napari_virtual_histology.models import load_model, save_model

    loaded = load_model(TESTS / "stored/model_v1.safetensors")
    return lambda: save_model(loaded, folder / "a.safetensors", overwrite=True)


def checkpoint(folder):
    from napari_virtual_histology.training.checkpoint import load_checkpoint, save_checkpoint

    state = load_checkpoint(TESTS / "stored/run_v1.checkpoint")
    return lambda: save_checkpoint(folder / "a.checkpoint", state)


def preset(folder):
    from napari_virtual_histology.srs.presets import load_preset, save_preset

    loaded = load_preset(TESTS / "stored/preset_v1.json")
    return lambda: save_preset(loaded, folder / "a.json", overwrite=True)


def project(folder):
    from napari_virtual_histology.barcode import open_project

    opened = open_project(shutil.copytree(TESTS / "barcode/data/project", folder / "project"))
    return lambda: opened.configure(patient=opened.specimen.patient + "x")


def export(folder):
    from barcode.small_specimen import aligned_copy

    from napari_virtual_histology.barcode import export_pairs, open_project

    opened = open_project(aligned_copy(folder / "specimen"))
    opened.configure(sections=opened.sections[:1])
    return lambda: export_pairs(opened, folder / "pairs", overwrite=True)


def study(folder):
    from napari_virtual_histology.analysis.study import Source, build_study

    sources = [Source(folder / name) for name in ("real", "virtual")]
    for source in sources:
        write(PICTURE, source.folder / "a.png")
    return lambda: build_study(
        sources, folder / f"study{len([*folder.glob('study*')])}", diagnosis=False
    )


def answer(folder):
    from napari_virtual_histology.analysis.study import Reading

    reading = Reading(shutil.copytree(TESTS / "analysis/study_v1", folder / "study"), "Bea")
    return lambda: reading.answer(reading.questions.choices[0])


def report(folder):
    from napari_virtual_histology.analysis.study import study_results

    return lambda: study_results(TESTS / "analysis/study_v1").save(folder / "a.html", True)


WRITES = {name: image(name) for name in ("a.ome.tif", "a.ome.zarr", "a.png")} | {
    kind.__name__: kind
    for kind in (model, checkpoint, preset, project, export, study, answer, report)
}


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".barcode.json.lock"
    }


def in_child(job):
    """The exit code of a process that does `job`."""
    child = multiprocessing.get_context("fork").Process(target=job)
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode


@pytest.mark.parametrize("kind", WRITES)
def test_an_interrupted_write_loses_nothing_and_the_next_one_clears_up(kind, tmp_path):
    save = WRITES[kind](tmp_path)
    save()
    before = contents(tmp_path)

    def full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))
        with pytest.raises(UserError, match=r"^Cannot write [^\n]*too large") as refusal:
            save()
        assert ".part" not in str(refusal.value)

    def killed():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))
        save()

    assert in_child(full_disk) == 0
    assert contents(tmp_path) == before
    assert in_child(killed) == -signal.SIGXFSZ
    assert before.items() < contents(tmp_path).items()
    save()
    assert not [*tmp_path.rglob("*.part"), *tmp_path.rglob(f".*.{'?' * 16}.lock")]


def test_a_write_in_progress_is_not_taken_for_the_remains_of_a_killed_one(tmp_path):
    path = tmp_path / "a [1].txt"
    with atomic_write(path, overwrite=True) as part:
        part.write_text("slow")
        assert in_child(lambda: write_text(path, "another process", overwrite=True)) == 0
        write_text(path, "this process", overwrite=True)
    assert contents(tmp_path) == {path.name: b"slow"}


def test_a_folder_comes_back_if_its_writer_died_between_the_two_renames(tmp_path):
    write(PICTURE, path := tmp_path / "a.zarr")

    def killed():
        rename = Path.replace
        Path.replace = lambda self, to: os._exit(9) if to == path else rename(self, to)
        write(PICTURE.replace(data=PICTURE.data // 2), path, overwrite=True)

    assert in_child(killed) == 9
    with pytest.raises(UserError, match="already exists"):
        write(PICTURE.replace(data=PICTURE.data // 4), path)
    assert np.array_equal(read(path).data, PICTURE.data)
    assert list(tmp_path.iterdir()) == [path]


def test_the_temporary_files_of_a_killed_viewer_go_with_the_next_result(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def killed(result):
        os._exit(9)

    assert in_child(lambda: killed(Pyramid((600, 600), "YX", np.uint8))) == 9
    assert list(tmp_path.iterdir())
    first, second = (Pyramid((8, 8), "YX", np.uint8) for _ in range(2))
    assert len(list(tmp_path.rglob("level"))) == 2
    del first, second
    assert not list(tmp_path.iterdir())
