"""The adversarial training loop that every method shares."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import UserError
from ..files import PathLike
from ..models.compact import CompactGenerator
from ..models.devices import choose_device, has_bfloat16
from ..models.model import Model, check_model_target, save_model
from ..progress import Cancelled
from .checkpoint import checkpoint_path, load_checkpoint, save_checkpoint
from .objective import Objective, to_rgb
from .optimiser import OrthogonalAdam
from .replay import Replay
from .team import Team, join_team

REPORT_SECONDS = 1.0
CHECKPOINT_SECONDS = 30.0


@dataclass(frozen=True)
class Status:
    step: int
    seconds: float
    #: Of the whole run, from 0 to 1.
    fraction: float
    paired_share: float
    losses: dict[str, float]
    #: Stains the fixed preview with the weights as they are now, to uint8 RGB.
    preview: Callable[[], np.ndarray]


class Run:
    """An objective with its optimisers and the running average of its generator."""

    def __init__(self, objective: Objective, team: Team, seed: int = 0) -> None:
        self.objective, self.team, self.seed = objective, team, seed
        self.step, self.seconds = 0, 0.0
        torch.manual_seed(seed)
        objective.build(team.device)
        kind = "cuda" if team.device.startswith("cuda") else "cpu"
        self._precision = partial(
            torch.autocast, kind, torch.bfloat16, has_bfloat16(team.device), cache_enabled=False
        )
        self._sides = (objective.generators, objective.critics)
        for side in self._sides:
            side.to(team.device, memory_format=torch.channels_last).train().requires_grad_()  # type: ignore[call-overload]
        stain = objective.generators["stain"]
        self.average = copy.deepcopy(stain).eval().requires_grad_(False)
        replay = kind == "cuda" and objective.replayable and team.size == 1
        self._replay = Replay() if replay else None
        adam = OrthogonalAdam if isinstance(stain, CompactGenerator) else torch.optim.Adam
        self._optimisers = [
            adam(side.parameters(), betas=objective.betas, fused=True, capturable=replay)
            for side in self._sides
        ]

    def advance(self, fraction: float) -> dict[str, Tensor]:
        """One step of the generators and one of the critics. The rate falls in the second half."""
        entropy = np.random.SeedSequence([self.seed, self.step, self.team.rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        step = partial(self._step, fraction)
        losses = self._replay(step, self.step) if self._replay else step()
        self.step += 1
        return losses

    def _step(self, fraction: float) -> dict[str, Tensor]:
        objective = self.objective
        rate = objective.learning_rate * min(1, 2 * (1 - fraction), (self.step + 1) / 50)
        losses: dict[str, Tensor] = {}
        for side, optimiser in zip(self._sides, self._optimisers, strict=True):
            critics_turn = side is objective.critics
            objective.critics.requires_grad_(critics_turn)
            with self._precision():
                found = (
                    objective.critic_losses()
                    if critics_turn
                    else objective.generator_losses(fraction)
                )
            if found:
                optimiser.zero_grad()
                torch.autograd.backward(list(found.values()))
                self.team.average_gradients(side.parameters())
                torch.nn.utils.clip_grad_norm_(side.parameters(), objective.gradient_limit)
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
            losses |= {name: loss.detach() for name, loss in found.items()}
        stain = objective.generators["stain"]
        if isinstance(stain, CompactGenerator):
            stain.remove_grid()
        with torch.no_grad():
            torch._foreach_lerp_(
                list(self.average.parameters()),
                list(stain.parameters()),
                max(0.003, 9 / (self.step + 9)),
            )
        return losses

    @torch.no_grad()
    def preview(self) -> np.ndarray:
        return to_rgb(self.average(self.objective.preview_input().to(self.team.device))[0])

    def is_sound(self) -> bool:
        return all(p.isfinite().all() for side in self._sides for p in side.parameters())

    def state(self) -> dict[str, Any]:
        parts = [part.state_dict() for part in self._parts()]
        return {"step": self.step, "seconds": self.seconds, "parts": parts}

    def restore(self, state: dict[str, Any]) -> None:
        self.step, self.seconds = state["step"], state["seconds"]
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(saved)

    def _parts(self) -> list[Any]:
        return [*self._sides, self.average, *self._optimisers]


def check_output(output: PathLike, resume: bool = False, overwrite: bool = False) -> Path:
    """Refuse a run that would replace a model, or the checkpoint of an unfinished one."""
    output = check_model_target(output, overwrite)
    if checkpoint_path(output).exists() and not (resume or overwrite):
        raise UserError(
            f"{checkpoint_path(output)} holds an unfinished run: "
            "pass --resume to go on with it, or --overwrite to start again."
        )
    return output


def train(
    objective: Objective,
    output: PathLike,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    report: Callable[[Status], None] = lambda status: None,
) -> Model:
    """Train for `steps` or `minutes`, whichever ends first, and save the model to `output`.

    A checkpoint beside `output` is renewed every half minute, and when `report` raises `Cancelled`.
    It is removed once the model is saved. On a CPU, a run of a given seed and number of steps
    gives the same weights however often it was resumed.
    """
    budget = [value for value in (steps, minutes) if value is not None]
    if not budget or not all(0 < value < math.inf for value in budget):
        raise UserError("Say how long to train, as a positive number of --minutes or --steps.")
    if seed < 0:
        raise UserError(f"The seed {seed} is negative: give 0 or more.")
    output = check_output(output, resume, overwrite)
    path, identity = checkpoint_path(output), {**objective.describe(), "seed": seed}
    limits = steps or math.inf, 60 * (minutes or math.inf)
    with join_team(choose_device(device)) as team:
        try:
            run = Run(objective, team, seed)
            if resume:
                run.restore(_matching(load_checkpoint(path), identity, path))
            _work(run, limits, report, path, identity)
        except (RuntimeError, MemoryError) as error:
            if isinstance(error, RuntimeError) and "memory" not in str(error):
                raise
            raise UserError(
                "Training ran out of memory; its last checkpoint is kept: "
                "close other programs and resume, or lower --batch or --crop."
            ) from error
        story = f"{objective.card.training_data} Trained for {run.step} steps, seed {seed}."
        card = replace(objective.card, name=output.stem, training_data=story.strip())
        model = Model.from_weights(card, run.average.state_dict())
        if team.rank == 0:
            save_model(model, output, overwrite)
            path.unlink(missing_ok=True)
    return model


def _matching(state: dict[str, Any], identity: dict[str, Any], path: Path) -> dict[str, Any]:
    if changed := [key for key, value in identity.items() if state["identity"].get(key) != value]:
        raise UserError(
            f"{path} was made with other {', '.join(changed)}: "
            "resume with the same ones, or pass --overwrite to start again."
        )
    return state


def _work(
    run: Run,
    limits: tuple[float, float],
    report: Callable[[Status], None],
    path: Path,
    identity: dict[str, Any],
) -> None:
    def progress() -> float:
        return min(1, max(run.step / limits[0], run.seconds / limits[1]))

    def keep() -> None:
        if run.team.rank == 0 and run.is_sound():
            save_checkpoint(path, {"identity": identity, **run.state()})

    keep()  # which also shows at once whether the folder can be written to
    start, reported, saved = time.monotonic() - run.seconds, -math.inf, run.seconds
    while (fraction := progress()) < 1:
        losses = run.advance(fraction)
        run.seconds = run.team.largest(time.monotonic() - start)
        if run.seconds < reported + REPORT_SECONDS and progress() < 1:
            continue
        reported, values = run.seconds, {name: loss.item() for name, loss in losses.items()}
        if not all(abs(value) < 1e4 for value in values.values()):
            raise UserError(
                f"Training diverged at step {run.step}; the last good checkpoint is kept: "
                "start again with a lower --learning-rate."
            )
        if run.seconds > saved + CHECKPOINT_SECONDS:
            saved = run.seconds
            keep()
        share = run.objective.paired_share(fraction)
        try:
            if run.team.rank == 0:
                report(Status(run.step, run.seconds, progress(), share, values, run.preview))
        except Cancelled:
            keep()
            raise
