import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from line_fit import LineFit

from napari_virtual_histology import UserError, models
from napari_virtual_histology.training import loop, train
from napari_virtual_histology.training.checkpoint import load_checkpoint
from napari_virtual_histology.training.optimiser import orthogonalised

TESTS = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def watch_every_step(monkeypatch):
    monkeypatch.setattr(loop, "REPORT_SECONDS", 0)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)


def test_a_version_1_checkpoint_resumes_at_its_step(tmp_path):
    shutil.copy(TESTS / "stored" / "run_v1.checkpoint", tmp_path / "a.checkpoint")
    seen = []
    train(LineFit(), tmp_path / "a.safetensors", steps=6, resume=True, report=seen.append)
    assert [status.step for status in seen] == [4, 5, 6]
    shutil.copy(TESTS / "stored" / "run_v1.checkpoint", tmp_path / "b.checkpoint")
    *_, average, _, _ = load_checkpoint(tmp_path / "b.checkpoint")["parts"]
    as_stored = train(LineFit(), tmp_path / "b.safetensors", steps=3, resume=True)
    torch.testing.assert_close(as_stored.network.state_dict(), average)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".safetensors"] * 2


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [(None, "diverged at step 4"), (torch.OutOfMemoryError("CUDA out of memory"), "out of memory")],
)
def test_a_failing_run_says_why_and_keeps_the_last_good_checkpoint(tmp_path, fault, complaint):
    class Failing(LineFit):
        def generator_losses(self, fraction):
            losses = super().generator_losses(fraction)
            if fraction >= 0.3 and fault:
                raise fault
            return losses if fraction < 0.3 else {"fit": losses["fit"] * torch.nan}

    with pytest.raises(UserError, match=complaint):
        train(Failing(), tmp_path / "m.safetensors", steps=10)
    assert load_checkpoint(tmp_path / "m.checkpoint")["step"] == 3
    with pytest.raises(UserError, match="--resume"):
        train(LineFit(), tmp_path / "m.safetensors", steps=10)
    with pytest.raises(UserError, match="other seed"):
        train(LineFit(), tmp_path / "m.safetensors", steps=10, resume=True, seed=1)
    assert (
        "10 steps"
        in train(LineFit(), tmp_path / "m.safetensors", steps=10, resume=True).card.training_data
    )


def test_under_torchrun_every_process_ends_with_the_same_weights(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*launch, *local, TESTS / "line_fit.py", tmp_path / "team.safetensors"],
        capture_output=True,
        text=True,
        timeout=200,
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"},
    )
    together = models.load_model(tmp_path / "team.safetensors").digest
    assert done.stdout.count(together) == 2, done.stderr
    assert train(LineFit(), tmp_path / "alone.safetensors", steps=6).digest != together


def test_an_orthogonal_step_is_as_long_in_weak_directions_as_in_strong_ones():
    matrix = torch.diag(torch.tensor([30.0, 3.0, 1.0])) @ torch.eye(3, 8)
    lengths = torch.linalg.svdvals(orthogonalised(matrix))
    assert 0.6 < lengths.min() <= lengths.max() < 1.3
