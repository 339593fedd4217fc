"""Where a network runs."""

import torch

from ..errors import UserError


def choose_device(name: str = "auto") -> str:
    """Check a device's name. ``auto`` takes CUDA, then Apple's MPS, then the CPU."""
    name = name.lower()
    found = [
        *(["cuda"] if torch.cuda.is_available() else []),
        *(["mps"] if torch.backends.mps.is_available() else []),
        "cpu",
        *(f"cuda:{index}" for index in range(torch.cuda.device_count())),
    ]
    if name != "auto" and name not in found:
        raise UserError(f"There is no device {name!r} here: use auto, {', '.join(found)}.")
    return found[0] if name == "auto" else name


def has_bfloat16(device: str) -> bool:
    """Whether the device multiplies bfloat16 natively, and so about twice as fast as float32."""
    return device.startswith("cuda") or (device == "cpu" and torch.cpu._is_avx512_bf16_supported())
