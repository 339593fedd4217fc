"""SRC-GAN (Liu et al., Science Advances 2024): a CycleGAN led from paired to unpaired samples."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import UserError
from ..models.card import Card
from ..models.foreign import PAPER_WINDOW
from ..models.model import build_network
from ..models.patchgan import patch_gan
from ..srs.channels import UNMIXED
from ..staining.srs import NORMALISATION
from .objective import Objective, least_squares
from .srcgan_settings import NETWORKS, SrcGanSettings
from .srs_augment import add_droplets_and_glass, add_holes, blur, disturb
from .srs_data import SrsData

_ZOOM = 1.2


class SrcGan(Objective):
    """Two generators (SRS → H&E and back), two PatchGANs, least-squares and cycle losses.

    A falling share of each batch is pairs, whose stain is compared with its target. The rest goes
    round the cycle. The H&E that the critic takes for real moves from the pairs' targets to real
    slides in the same way, so by the end it judges by real slides alone.
    """

    gradient_limit = 10.0
    replayable = True

    def __init__(self, data: SrsData, settings: SrcGanSettings | None = None) -> None:
        self.data, self.settings = data, settings or SrcGanSettings()
        self._paper = self.settings.architecture == "paper"
        self._networks = dict(NETWORKS[self.settings.architecture])
        if data.start:
            if data.start.card.channels != self.settings.channels:
                raise UserError(
                    f"{data.start.card.name} takes {', '.join(data.start.card.channels)}: "
                    "train with the same channels, or from scratch."
                )
            self._networks["stain"] = data.start.card.architecture
        self._inputs = [UNMIXED.index(name) for name in self.settings.channels]
        self.learning_rate = self.settings.learning_rate or (2e-4 if self._paper else 5e-4)
        self.betas = (0.5, 0.999 if self._paper else 0.99)
        self.card = Card(
            name="src-gan",
            modality="srs",
            channels=self.settings.channels,
            pixel_size=(data.pixel_size, data.pixel_size),
            architecture=self._networks["stain"],
            normalisation=NORMALISATION,
            training_data=data.story,
            window=None if self._networks["stain"]["name"] == "compact" else PAPER_WINDOW,
            inputs=data.statistics(self._inputs),
        )

    def build(self, device: str) -> None:
        networks, count = self._networks, len(self._inputs)
        stain = build_network(networks["stain"], inputs=count)
        if self.data.start:
            stain.load_state_dict(self.data.start.network.state_dict())
        back = build_network(networks["back"], inputs=3, outputs=count)
        widths = [width * self.settings.critic_scale for width in networks["he"]]
        self.generators = nn.ModuleDict({"stain": stain, "back": back})
        self.critics = nn.ModuleDict(
            {
                "he": patch_gan(3, widths, spectral=not self._paper),
                "srs": patch_gan(count, networks["srs"], spectral=not self._paper),
            }
        )
        self._srs, self._pairs, self._he = self.data.pools(device)

    def paired_share(self, fraction: float) -> float:
        return max(self._schedule(fraction), self.settings.anchor) if self.data.he else 1.0

    def generator_losses(self, fraction: float) -> dict[str, Tensor]:
        settings, stain = self.settings, self.generators["stain"]
        paired = round(settings.batch * self.paired_share(fraction))
        x, target, real = self._draw(paired, self._schedule(fraction))
        x = self._as_measured(x)
        fake = stain(x).contiguous().float()
        judged: dict[str, tuple[Tensor, Tensor]] = {}
        losses: dict[str, Tensor] = {}
        if paired:
            losses |= self._pair_losses(fake[:paired], target)
        if paired < settings.batch:
            back, unpaired = self.generators["back"], x[paired:]
            he = real[: len(unpaired)]
            # Halved, so that a generator that ends in tanh can reach bright droplets.
            fake_srs = 2 * back(he).float()
            judged["srs"] = (unpaired, fake_srs)
            there_and_back = F.l1_loss(2 * back(fake[paired:]).float(), unpaired)
            losses["cycle"] = settings.cycle * (
                there_and_back + F.l1_loss(stain(fake_srs).float(), he)
            )
        self._judged: dict[str, tuple[Tensor, Tensor]] = {}
        if settings.adversarial:
            # The critics come in as the pairs give way, once the stain is worth judging.
            weight = settings.adversarial * (1 - self._schedule(fraction))
            judged = {"he": (real, self._texture_of(fake) if settings.anchor else fake), **judged}
            fooled = [
                least_squares(self.critics[key](made), 1) for key, (_, made) in judged.items()
            ]
            losses["adversarial"] = weight * torch.stack(fooled).sum()
            self._judged = {side: (real, made.detach()) for side, (real, made) in judged.items()}
        if settings.steadiness:
            losses["steadiness"] = settings.steadiness * self._unsteadiness(x, fake)
        return losses

    def critic_losses(self) -> dict[str, Tensor]:
        losses = {}
        for side, (real, made) in self._judged.items():
            scores = self.critics[side](torch.cat([real, made]))
            on_real, on_made = scores.split([len(real), len(made)])
            losses[f"critic {side}"] = (least_squares(on_real, 1) + least_squares(on_made, 0)) / 2
        return losses

    def preview_input(self) -> Tensor:
        return self.data.preview()[None, self._inputs]

    def describe(self) -> dict[str, Any]:
        return {**asdict(self.settings), "images": self.data.fingerprint()}

    def _schedule(self, fraction: float) -> float:
        """The paper's ``a``, which falls linearly from 1 to 0."""
        length = self.settings.curriculum
        return max(0.0, 1 - fraction / length) if length else 0.0

    def _draw(self, paired: int, schedule: float) -> tuple[Tensor, Tensor, Tensor]:
        """A batch of SRS, the targets of its first `paired` samples, and H&E for the critic."""
        batch, crop, um = self.settings.batch, self.settings.crop, self.data.pixel_size
        x, target = self._pairs.draw(paired, crop, _ZOOM).split([2, 3], dim=1)
        if self.settings.augment and paired:
            x, target = add_droplets_and_glass(x, target, um)
        if paired < batch:
            x = torch.cat([x, self._srs.draw(batch - paired, crop, _ZOOM)])
        if self._he is None:
            return x, target, target
        from_pairs = min(paired, round(schedule * batch))
        real = self._he.draw(batch, crop)
        real = add_holes(real, um) if self.settings.augment and paired else real
        return x, target, torch.cat([real[from_pairs:], target[:from_pairs]])

    def _as_measured(self, x: Tensor) -> Tensor:
        x = disturb(x) if self.settings.augment else x
        return x if len(self._inputs) == 2 else x.narrow(1, self._inputs[0], 1)

    def _texture_of(self, fake: Tensor) -> Tensor:
        """`fake` itself, but with little gradient for anything coarser than a nucleus.

        The real slides are of other specimens. Left free, the critic would have their number of
        nuclei and their amount of blood painted into this one.
        """
        coarse = blur(fake, 1.5 / self.data.pixel_size)
        return fake + 0.9 * (coarse.detach() - coarse)

    def _pair_losses(self, fake: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Colour at 2 µm and the nuclei are held to the target. Finer texture is a critic's."""
        red = blur(target[:, :1] - target[:, 2:], 2.5) > 0.4
        error = (fake - target) * (1 + red)  # blood is rare, and purple blood is the worst mistake
        # Haematoxylin, and two departures from its hue. In RGB, a doubtful nucleus would be grey.
        r, g, b = error.split(1, dim=1)
        error = torch.cat([1.5 * r, 1.5 * (g - 0.7 * r), 1.5 * (b - 0.45 * r)], 1)
        fine = 0.6 if self.settings.adversarial else 2.5
        return {
            "colour": 4 * F.avg_pool2d(error, 4, 2).abs().mean() + fine * error.abs().mean(),
            "nuclei": 10 * F.l1_loss(self._nuclei(fake), self._nuclei(target)),
        }

    def _unsteadiness(self, x: Tensor, fake: Tensor) -> Tensor:
        side, device = self.settings.crop, x.device
        order = (torch.arange(side, device=device) - torch.randint(8, (2, 1), device=device)) % side
        rows, cols = torch.where(torch.rand(2, 1, device=device) < 0.5, order, side - 1 - order)
        transpose = torch.rand((), device=device) < 0.5

        def move(x: Tensor) -> Tensor:
            return torch.where(transpose, x.mT, x).index_select(2, rows).index_select(3, cols)

        again = self.generators["stain"](move(x)).contiguous().float()
        # The colours count a little too, so that texture follows the tissue and not the pixel grid.
        nuclei, colours = self._nuclei(again) - move(self._nuclei(fake)), again - move(fake)
        return (nuclei.abs() + 0.15 * colours.abs())[..., 12:-4, 12:-4].mean()

    def _nuclei(self, rgb: Tensor) -> Tensor:
        """How much darker in red each place is than its surroundings, where that is marked."""
        density, um = -torch.log(F.softplus(rgb[:, :1] + 1, 20) / 2 + 0.02), self.data.pixel_size
        response = blur(density, 1.25 / um) - blur(density, 6 / um)
        return 0.5 * torch.sigmoid((response - 0.17) / 0.05) + 0.5 * F.softplus(response, 20)
