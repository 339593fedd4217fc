import errno

import pytest

from napari_virtual_histology import UserError
from napari_virtual_histology.files import atomic_write, write_text


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(path := tmp_path / "résultat.txt", "old")
    with pytest.raises(UserError, match="No space"), atomic_write(path, overwrite=True) as part:
        part.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_file_that_appears_during_the_job_is_not_replaced(tmp_path):
    path = tmp_path / "a.txt"
    with pytest.raises(UserError, match="already exists"), atomic_write(path) as part:
        part.write_text("mine")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


def test_a_folder_is_replaced_whole(tmp_path):
    for name in ("first", "second"):
        with atomic_write(tmp_path / "store", overwrite=True) as part:
            part.mkdir()
            (part / name).touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["second", "store"]


def test_a_network_share_without_locks_is_written_to(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    write_text(tmp_path / "a.txt", "kept")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]
