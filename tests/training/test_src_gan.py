import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_virtual_histology as nvh
from napari_virtual_histology.analysis.nuclei import find_nuclei, match_nuclei
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.progress import Cancelled
from napari_virtual_histology.staining.tints import Palette
from napari_virtual_histology.training import SrcGan, SrcGanSettings, load_srs_data, loop, train
from napari_virtual_histology.training.crops import CropPool
from napari_virtual_histology.training.objective import to_rgb
from napari_virtual_histology.training.srs_augment import blur

PHANTOM, OTHER = srs_phantom(256, seed=1), srs_phantom(256, seed=2)


@pytest.fixture(scope="module")
def data():
    return load_srs_data([PHANTOM.image], [OTHER.he()])


@pytest.fixture
def folders(tmp_path):
    nvh.write(PHANTOM.image, tmp_path / "srs" / "field 1.ome.tif")
    nvh.write(OTHER.image, tmp_path / "srs" / "field 10.ome.tif")
    nvh.write(OTHER.he(), tmp_path / "he" / "field 10_HE.ome.tif")
    (tmp_path / "srs" / ".DS_Store").write_bytes(b"\0")
    return tmp_path


def test_a_resumed_run_equals_an_unbroken_one(data, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "REPORT_SECONDS", 0)
    settings = SrcGanSettings(batch=3, crop=32, steadiness=1)

    def stop(status):
        if status.step == 4:
            raise Cancelled

    with pytest.raises(Cancelled):
        train(
            SrcGan(data, settings), tmp_path / "a.safetensors", steps=8, report=stop, device="cpu"
        )
    resumed, unbroken = (
        train(SrcGan(data, settings), tmp_path / name, steps=8, resume=resume, device="cpu")
        for name, resume in (("a.safetensors", True), ("b.safetensors", False))
    )
    assert resumed.digest == unbroken.digest


def test_the_share_of_pairs_falls_linearly_to_the_anchor(data):
    objective = SrcGan(data, SrcGanSettings(curriculum=0.5, anchor=0.2))
    assert [objective.paired_share(f) for f in (0, 0.125, 0.25, 0.5, 1)] == [1, 0.75, 0.5, 0.2, 0.2]


def test_lookup_pairs_have_the_true_nuclei_in_the_colours_of_the_real_h_and_e(data):
    target = to_rgb(data.srs[0].target)
    assert match_nuclei(find_nuclei(target, 0.5), PHANTOM.nuclei, 0.5).f1 > 0.8
    assert Palette.of(target).cytoplasm == pytest.approx(
        Palette.of(OTHER.he().data).cytoplasm, abs=8
    )


def test_a_short_run_from_nothing_learns_where_the_nuclei_are(data, tmp_path):
    settings = SrcGanSettings(crop=48, curriculum=1, anchor=1, augment=False, learning_rate=1e-3)
    model = train(SrcGan(data, settings), tmp_path / "m.safetensors", steps=200)
    found = find_nuclei(nvh.stain(OTHER.image, model).data, 0.5)
    assert match_nuclei(found, OTHER.nuclei, 0.5).f1 > 0.7


def test_supplied_pairs_are_matched_by_name(folders):
    first, tenth = load_srs_data([folders / "srs"], pairs=[folders / "he"]).srs
    assert first.target is None
    assert np.abs(to_rgb(tenth.target).astype(int) - OTHER.he().data).max() <= 1


@pytest.mark.parametrize(
    ("options", "network", "story"),
    [((), "compact", "Started from srs-brain"), (("--architecture", "paper"), "resnet", "lookup")],
)
def test_the_command_gives_a_model_with_its_story(folders, cli, options, network, story):
    common = ("--srs", folders / "srs", "--he", folders / "he", "--batch", 3, "--crop", 64)
    output = folders / "mine.safetensors"
    assert cli("train", "src-gan", *common, *options, "--steps", 2, "-o", output).status == 0
    card = nvh.models.load_model(output).card
    assert (card.name, card.architecture["name"]) == ("mine", network)
    assert story in card.training_data


def test_an_empty_folder_or_blank_images_are_refused(folders):
    (folders / "none").mkdir()
    with pytest.raises(nvh.UserError, match="none holds no images"):
        load_srs_data([folders / "none"], [folders / "he"])
    blank = OTHER.he().replace(data=np.full((256, 256, 3), 244, np.uint8))
    with pytest.raises(nvh.UserError, match="no tissue"):
        load_srs_data([PHANTOM.image], [blank])


@given(st.integers(40, 90), st.integers(40, 90), st.sampled_from([None, 1.0]), st.integers(0, 99))
def test_a_crop_is_a_rigid_copy_of_part_of_one_image(height, width, zoom, seed):
    place = torch.stack(torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij"))
    images = [torch.cat([place, torch.full((1, height, width), n)]).float() for n in (1, 2)]
    torch.manual_seed(seed)
    crops = CropPool(images, [torch.ones(height, width) > 0] * 2, [1, 1]).draw(4, 24, zoom)
    assert (crops[:, 2].flatten(1).std(dim=1) < 1e-4).all()
    middle = crops[:, :2, 9:15, 9:15]
    for steps in (middle.diff(dim=2), middle.diff(dim=3)):
        assert steps.norm(dim=1).numpy() == pytest.approx(1, abs=1e-3)


def test_a_trained_network_draws_no_grid_on_even_tissue(data, tmp_path):
    model = train(
        SrcGan(data, SrcGanSettings(batch=3, crop=32)), tmp_path / "m.safetensors", steps=8
    )
    flat = model.network(torch.full((1, 2, 164, 164), 0.3), with_halo=True)
    assert flat.std((2, 3)).max() < 1e-5


@given(st.floats(0.5, 4), st.integers(0, 99))
def test_the_blur_of_the_losses_is_gaussian(sigma, seed):
    x = np.random.default_rng(seed).random((1, 2, 40, 56), np.float32)
    wanted = ndimage.gaussian_filter(x, (0, 0, sigma, sigma))
    error = blur(torch.from_numpy(x), sigma).numpy() - wanted
    assert np.abs(error[..., 16:-16, 16:-16]).max() < 0.02
