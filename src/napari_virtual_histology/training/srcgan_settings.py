"""The choices in an SRC-GAN run."""

from dataclasses import dataclass
from typing import Any

from ..errors import UserError

#: For each architecture: the staining generator, the one that goes back, and their critics' widths.
NETWORKS: dict[str, dict[str, Any]] = {
    "compact": {
        "stain": {"name": "compact", "width": 32, "deep_width": 64, "blocks": [2, 2, 1]},
        "back": {"name": "compact", "width": 32, "deep_width": 32, "blocks": [1, 0, 0]},
        "he": (32, 48, 96),
        "srs": (16, 32, 32),
    },
    "large": {
        "stain": {"name": "compact", "width": 80, "deep_width": 128, "blocks": [2, 2, 2]},
        "back": {"name": "compact", "width": 32, "deep_width": 64, "blocks": [1, 1, 1]},
        "he": (64, 128, 256),
        "srs": (16, 32, 64),
    },
    "paper": {
        "stain": {"name": "resnet", "width": 32, "blocks": 6},
        "back": {"name": "resnet", "width": 32, "blocks": 6},
        "he": (64, 128, 256, 512),
        "srs": (64, 128, 256, 512),
    },
}


@dataclass(frozen=True)
class SrcGanSettings:
    architecture: str = "compact"
    #: The network's input: both channels, or one of them.
    channels: tuple[str, ...] = ("lipid", "protein")
    batch: int = 6
    #: Model pixels a side.
    crop: int = 96
    #: The part of the run over which the paired share falls from 1 to 0.
    curriculum: float = 0.4
    #: The share that stays paired to the end. With this and `curriculum` at 0, it is CycleGAN.
    anchor: float = 0.67
    #: The weights of the adversarial and cycle losses; those of the pairs are fixed.
    adversarial: float = 0.3
    cycle: float = 1.0
    #: The weight on finding the same nuclei in a turned and shifted copy.
    steadiness: float = 0.0
    #: The critic of H&E is this many times as wide as the architecture's own.
    critic_scale: int = 1
    #: Whether to paste droplets and glass, and to vary the microscope.
    augment: bool = True
    #: None takes 2e-4 for the paper's architecture and 5e-4 for the others.
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        needs = {
            "architecture": (self.architecture in NETWORKS, f"one of {', '.join(NETWORKS)}"),
            "channels": (
                self.channels in (("lipid", "protein"), ("lipid",), ("protein",)),
                "lipid, protein or both",
            ),
            "batch": (self.batch >= 1, "1 or more"),
            "crop": (32 <= self.crop <= 2048 and self.crop % 8 == 0, "a multiple of 8, 32 to 2048"),
            "curriculum": (0 <= self.curriculum <= 1, "a share from 0 to 1"),
            "anchor": (0 <= self.anchor <= 1, "a share from 0 to 1"),
            "adversarial": (self.adversarial >= 0, "0 or more"),
            "cycle": (self.cycle >= 0, "0 or more"),
            "steadiness": (self.steadiness >= 0, "0 or more"),
            "critic_scale": (1 <= self.critic_scale <= 8, "1 to 8"),
            "learning_rate": (self.learning_rate is None or self.learning_rate > 0, "more than 0"),
        }
        for name, (fine, wanted) in needs.items():
            if not fine:
                raise UserError(f"Cannot train with {name} {getattr(self, name)!r}: give {wanted}.")
