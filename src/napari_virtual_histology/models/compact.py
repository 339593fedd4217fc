"""The small generator behind the shipped models."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class CompactGenerator(nn.Module):
    """Residual blocks at a quarter and an eighth of the resolution, with no normalisation layers.

    An output pixel depends only on the input within `halo` of it. So a tile that is cut on the
    grid of `stride` and read with its halo equals that part of the whole image.
    """

    stride = 8

    def __init__(
        self,
        inputs: int = 2,
        outputs: int = 3,
        width: int = 32,
        deep_width: int = 64,
        blocks: tuple[int, int, int] = (2, 2, 1),
    ) -> None:
        super().__init__()
        before, deep, after = blocks
        self.stem = _Conv(inputs, width, 8, stride=4, padding=2)
        self.before = nn.ModuleList(_Block(width) for _ in range(before))
        self.down = _Conv(width, deep_width, 4, stride=2, padding=1)
        self.deep = nn.ModuleList(_Block(deep_width) for _ in range(deep))
        self.up = _Conv(deep_width, 4 * width, 1)
        self.after = nn.ModuleList(_Block(width) for _ in range(after))
        self.head = _Conv(width, 16 * outputs, 3, padding=1)
        self.halo = 8 * (before + 2 * deep + after) + 14
        for layer, copies in ((self.up, 4), (self.head, 16)):  # start with no checkerboard
            for values in layer.parameters():
                values.data.copy_(values.data[::copies].repeat_interleave(copies, 0))

    @torch.no_grad()
    def remove_grid(self) -> None:
        """Move to the nearest weights that draw no pattern on the grid of `stride`.

        An enlarging layer has a filter for each of the pixels that one place becomes. If those
        filters have equal sums, their pixels have the same mean in any even texture.
        """
        for layer, copies in ((self.up, 4), (self.head, 16)):
            weight, bias = (values.unflatten(0, (-1, copies)) for values in layer.parameters())
            for values, means in ((weight, weight.mean((3, 4), keepdim=True)), (bias, bias)):
                values.add_(means.mean(1, keepdim=True) - means)

    def forward(self, x: Tensor, with_halo: bool = False) -> Tensor:
        """RGB from −1 to 1. If `x` comes `with_halo`, the result is smaller by that margin."""
        return self.head.enlarging(self.features(x, with_halo), 4, not with_halo)

    def features(self, x: Tensor, with_halo: bool = False) -> Tensor:
        """The output of the last block, at a quarter of the resolution."""
        pad = not with_halo
        fine = F.leaky_relu_(self.stem(x, pad), 0.1)
        for block in self.before:
            fine = block(fine, pad)
        deep = F.leaky_relu_(self.down(fine, pad), 0.1)
        for block in self.deep:
            deep = block(deep, pad)
        x = _trim(self.up.enlarging(deep, 2), int(with_halo))
        x = x + _trim(fine, (fine.shape[-1] - x.shape[-1]) // 2)
        for block in self.after:
            x = block(x, pad)
        return F.leaky_relu_(x, 0.1)


class _Conv(nn.Conv2d):
    def forward(self, x: Tensor, pad: bool = True) -> Tensor:
        return F.conv2d(x, self.weight, self.bias, self.stride, self.padding if pad else 0)

    def enlarging(self, x: Tensor, factor: int, pad: bool = True) -> Tensor:
        """``pixel_shuffle(self(x), factor)``, with the filters reordered so that it copies runs."""
        weight, bias = (
            values.unflatten(0, (-1, factor**2)).transpose(0, 1).flatten(0, 1)
            for values in self.parameters()
        )
        x = F.conv2d(x, weight, bias, 1, self.padding if pad else 0).permute(0, 2, 3, 1)
        count, height, width, _ = x.shape
        x = x.unflatten(3, (factor, -1)).transpose(2, 3)
        return x.reshape(count, height * factor, width * factor, -1).permute(0, 3, 1, 2)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = _Conv(width, width, 3, padding=1)
        self.second = _Conv(width, width, 3, padding=1)

    def forward(self, x: Tensor, pad: bool) -> Tensor:
        branch = self.second(F.leaky_relu_(self.first(x, pad), 0.1), pad)
        return branch.add_(x if pad else _trim(x, 2))


def _trim(x: Tensor, margin: int) -> Tensor:
    return x[..., margin : x.shape[-2] - margin, margin : x.shape[-1] - margin]
