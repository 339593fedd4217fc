import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from barcode.small_specimen import PIXEL, UNREADABLE, aligned_copy, bead_error, cuts, raw_copy

from napari_virtual_histology import UserError, barcode, read
from napari_virtual_histology.barcode.editing import Editor
from napari_virtual_histology.barcode.project import Conflict
from napari_virtual_histology.barcode.specimen import Quality
from napari_virtual_histology.io.myoct import write_myoct
from napari_virtual_histology.phantoms.barcode import BarcodedSkin

DATA = Path(__file__).with_name("data")


@pytest.fixture
def project(tmp_path):
    return barcode.open_project(aligned_copy(tmp_path / "specimen"))


def test_beads_land_within_the_limit_and_the_unreadable_section_is_flagged(project):
    for section in project.sections:
        assert section.status == ("from stack" if section.number == UNREADABLE else "aligned")
    errors = [bead_error(*pair) for pair in zip(project.sections, cuts(), strict=True)]
    assert np.sqrt(np.mean(np.square(errors))) < 12.5 and max(errors) < 25


def test_exported_pairs_show_the_same_skin(cli, project, tmp_path):
    run = cli("barcode", "export", project.folder, "-o", tmp_path / "out")
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert (run.status, len(manifest["pairs"]), len(manifest["skipped"])) == (0, 4, 1)
    entry = manifest["pairs"][0]
    scan, he = (read(tmp_path / "out" / entry[key]) for key in ("oct", "he"))
    assert scan.shape == he.shape[:2] and scan.pixel_size == he.pixel_size == (1, 1)
    rows, columns = np.nonzero(np.isfinite(scan.data))
    x, y, z = barcode.Plane(**entry["pair_plane_um"]).locate(np.transpose([columns, rows])).T
    depth = z - BarcodedSkin(1).skin.surface(x, y)
    gel, skin = (depth > -40) & (depth < -15), (depth > 15) & (depth < 40)
    for tissue in (he.data[rows, columns, 1] < 200, scan.data[rows, columns] > -8):
        assert tissue[gel].mean() < 0.05 and tissue[skin].mean() > 0.85

    assert "already exists" in cli("barcode", "export", project.folder, "-o", tmp_path / "out").err
    run = cli("barcode", "export", project.folder, "-o", project.folder, "--overwrite")
    assert run.status == 1 and project.path.exists()


def test_slide_configs_come_back_as_the_same_planes(project, tmp_path):
    for section in project.sections[1:]:
        project.save(section, section.but(histology=None, he_matrix=None))
    barcode.export_pairs(project, tmp_path / "out", slide_configs=True)
    (again,), first = barcode.open_project(tmp_path / "out").sections, project.sections[0]
    assert np.allclose(again.final_plane.matrix, first.final_plane.matrix)
    assert np.allclose(again.surface, first.surface) and again.status == "aligned"


def test_the_command_aligns_plain_tiffs_with_a_myoct_volume_and_survives_a_bad_file(cli, tmp_path):
    source, folder = raw_copy(tmp_path / "source"), tmp_path / "specimen"
    write_myoct(read(source / "oct.ome.tif"), folder / "VolumeScanAbs_OCT.tif")
    tifffile.imwrite(folder / "s1.tif", cuts()[0].fluorescence.data)
    (folder / "s2.tif").write_text("not an image")
    assert "--pixel-size" in cli("barcode", "align", folder).err
    assert cli("barcode", "align", folder, "--pixel-size", PIXEL).status == 0
    good, bad = barcode.open_project(folder).sections
    assert bead_error(good, cuts()[0]) < 12.5
    assert bad.status == "unreadable" and "s2.tif" in bad.problem


def test_aligning_again_keeps_what_was_done_by_hand(project):
    project.configure(sections=project.sections[:2])
    editor = Editor(project, "section_01", None)
    editor.adjust(barcode.Adjustment(along=9))
    other = Editor(project, "section_02", None)
    other.remove_line(0)
    barcode.align(project)
    assert project.sections[0] == editor.section
    assert project.sections[1].lines == other.section.lines


def test_a_changed_pattern_makes_results_doubtful(project):
    project.configure(pattern=barcode.PATTERNS["2022"])
    assert not any(section.trusted for section in project.sections)


def test_a_volume_that_arrives_later_unsettles_the_depths(project):
    project.configure(volume=None)
    project.configure(sections=[s.but(depth_problem="", checked=True) for s in project.sections])
    project.add_new_files()
    assert project.specimen.volume and not any(section.trusted for section in project.sections)


def test_a_checked_section_outside_the_volume_gives_no_pair(project):
    far = project.sections[0].but(adjustment=barcode.Adjustment(across=2000), checked=True)
    project.configure(sections=[far, project.sections[1]])
    assert [pair.section.number for pair in barcode.aligned_pairs(project)] == [2]


def test_two_windows_merge_different_sections_and_clash_on_the_same(project):
    other = barcode.Project(project.folder)
    first, second = project.sections[:2]
    project.save(first, first.but(note="mine"))
    other.save(second, second.but(note="theirs"))
    with pytest.raises(Conflict):
        other.save(first, first.but(note="stale"))
    assert [s.note for s in barcode.Project(project.folder).sections[:2]] == ["mine", "theirs"]


def test_a_removed_section_stays_out_until_it_is_restored_with_its_work(project):
    first, *rest = project.sections
    project.remove_section(first.name)
    assert project.add_new_files() == 0
    project.save(rest[0], rest[0].but(note="another edit"))
    again = barcode.Project(project.folder)
    assert [s.name for s in again.sections] == [s.name for s in rest]
    assert [s.name for s in again.removed] == [first.name]
    again.restore_section(first.name)
    assert again.sections[0] == first


def test_a_damaged_or_newer_file_is_refused_and_left_alone(project):
    text = project.path.read_text()
    for bad, cause in (
        (text[:500], "JSON"),
        (text.replace('"version": 1', '"version": 2'), "update"),
    ):
        project.path.write_text(bad)
        with pytest.raises(UserError, match=cause):
            barcode.open_project(project.folder)
        assert project.path.read_text() == bad


def test_a_version_1_project_opens():
    (section,) = barcode.open_project(DATA / "project").sections
    assert (section.status, section.quality.grade, len(section.lines)) == ("checked", "usable", 8)
    assert barcode.solve_plane(section.lines).plane.angle == pytest.approx(53, abs=1)


def test_files_are_paired_by_their_numbers(tmp_path):
    names = ["FM/s2 10x.tif", "FM/s10 10x.tif", "H&E/S02_20x.svs", "s10_BF.png", "s10HE.jpg"]
    for name in [*names, "oct.tif", "._s2.tif", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    project = barcode.open_project(tmp_path)
    found = [(s.number, s.fluorescence, s.histology, s.brightfield) for s in project.sections]
    assert found == [(2, names[0], names[2], None), (10, names[1], names[4], names[3])]
    (tmp_path / "FM/s11.tif").touch()
    assert (project.specimen.volume, project.add_new_files()) == ("oct.tif", 1)


def test_the_labs_configs_are_imported(tmp_path):
    project = barcode.open_project(shutil.copytree(DATA / "lab", tmp_path / "lab"))
    assert (project.specimen.name, project.specimen.pattern.v) == ("X-01", (-100, 0, 300))
    clicked, empty = project.sections
    assert (clicked.requested_depth, empty.round, empty.requested_depth) == (100, 2, 0)
    assert empty.status == "new" and clicked.histology == "Slides/Slide01_Section01/FM_HAndE.tif"
    assert [len(line.labels) for line in clicked.lines] == [1] * 6 + [0]
    # MATLAB's pixel (101, 51) is ours (100, 50), and lies on x = -100 µm, 200 px above the skin.
    x, _, z = clicked.plane.locate((100, 50))
    assert (x, z) == pytest.approx((-100, -200 * 2**0.5))


@pytest.mark.parametrize(
    ("answers", "grade"),
    [
        ({}, "ungraded"),
        ({"folded": True}, "unusable"),
        ({"alignment": 1}, "unusable"),
        ({"alignment": 2}, "usable"),
        ({"alignment": 3, "tolerance": 10}, "top"),
        ({"alignment": 3, "tolerance": 10, "gel_detached": True}, "usable"),
    ],
)
def test_grades_follow_the_paper(answers, grade):
    assert Quality(**answers).grade == grade


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_from_notepad_or_powershell_is_read(tmp_path, encoding):
    (tmp_path / "é.json").write_text('{"v_um": [0, 90],\r\n"h_mm": [0, 0.2]}', encoding=encoding)
    assert barcode.load_pattern(tmp_path / "é.json") == barcode.Pattern("é", (0, 90), (0, 200))
