"""Kinds of network that neither timm nor torchvision has."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def _conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.SiLU(),
    )


def _enlarge_and_join(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat([functional.interpolate(coarse, scale_factor=2.0), fine], 1)


class _PartialStage(nn.Module):
    """Sends half of the channels through a chain of blocks, and mixes every block's output."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        self.half_width = half = outputs // 2
        self.residual = residual
        self.enter = _conv(inputs, outputs)
        self.blocks = nn.ModuleList(nn.Sequential(_conv(half, half, 3), _conv(half, half, 3)) for _ in range(depth))
        self.mix = _conv((depth + 2) * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(torch.split(self.enter(x), self.half_width, 1))
        for block in self.blocks:
            y = block(parts[-1])
            parts.append(parts[-1] + y if self.residual else y)
        mixed: Tensor = self.mix(torch.cat(parts, 1))
        return mixed


class _PoolingPyramid(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = _conv(width, width // 2)
        self.mix = _conv(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.enter(x)]
        for _ in range(3):
            levels.append(functional.max_pool2d(levels[-1], 5, 1, 2))
        mixed: Tensor = self.mix(torch.cat(levels, 1))
        return mixed


class _DetectionHead(nn.Module):
    """For each cell of one scale: class scores, and a box from distributions over its sides."""

    BINS = 16

    def __init__(self, inputs: int, classes: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.sides, self.classes = (
            nn.Sequential(_conv(inputs, n, 3), _conv(n, n, 3), nn.Conv2d(n, n, 1)) for n in (4 * self.BINS, classes)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        batch, _, height, width = map(int, x.shape)
        cells = torch.tensor([[(c + 0.5, r + 0.5) for r in range(height) for c in range(width)]])
        centres = cells.transpose(1, 2)
        odds = self.sides(x).reshape(batch, 4, self.BINS, -1).transpose(1, 2).softmax(1)
        bins = torch.arange(float(self.BINS)).reshape(1, -1, 1, 1)
        before, after = functional.conv2d(odds, bins).reshape(batch, 4, -1).split(2, 1)
        boxes = torch.cat([centres + (after - before) / 2, before + after], 1) * self.stride
        return boxes, self.classes(x).reshape(batch, -1, height * width).sigmoid()


class NanoDetector(nn.Module):
    """An anchor-free detector of the YOLO nano class: 3.2 M weights, 8.7 GFLOP at 640 x 640.

    Boxes and scores are separate outputs, lest the large coordinates hide errors in the scores.
    """

    def __init__(self, classes: int = 80) -> None:
        super().__init__()

        def stage(width: int, depth: int) -> list[nn.Module]:
            return [_conv(width // 2, width, 3, 2), _PartialStage(width, width, depth, True)]

        self.to_8 = nn.Sequential(_conv(3, 16, 3, 2), *stage(32, 1), *stage(64, 2))
        self.to_16 = nn.Sequential(*stage(128, 2))
        self.to_32 = nn.Sequential(*stage(256, 1), _PoolingPyramid(256))
        self.up_16, self.up_8 = _PartialStage(384, 128), _PartialStage(192, 64)
        self.shrink_8, self.shrink_16 = _conv(64, 64, 3, 2), _conv(128, 128, 3, 2)
        self.down_16, self.down_32 = _PartialStage(192, 128), _PartialStage(384, 256)
        self.heads = nn.ModuleList(_DetectionHead(8 * s, classes, s) for s in (8, 16, 32))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        x8 = self.to_8(images)
        x16 = self.to_16(x8)
        x32 = self.to_32(x16)
        x16 = self.up_16(_enlarge_and_join(x32, x16))
        x8 = self.up_8(_enlarge_and_join(x16, x8))
        x16 = self.down_16(torch.cat([self.shrink_8(x8), x16], 1))
        x32 = self.down_32(torch.cat([self.shrink_16(x16), x32], 1))
        results = [head(x) for head, x in zip(self.heads, (x8, x16, x32), strict=True)]
        boxes, scores = zip(*results, strict=True)
        return torch.cat(boxes, 2), torch.cat(scores, 2)


class UNet(nn.Module):
    """An encoder and a decoder with skip connections, enlarging by transposed convolution."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128), classes: int = 2) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(_conv(inputs, outputs, 3), _conv(outputs, outputs, 3))

        steps = list(pairwise(widths))
        self.enter = block(3, widths[0])
        self.encode = nn.ModuleList(block(narrow, wide) for narrow, wide in steps)
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(w, n, 2, 2) for n, w in reversed(steps))
        self.decode = nn.ModuleList(block(2 * narrow, narrow) for narrow, _ in reversed(steps))
        self.classify = nn.Conv2d(widths[0], classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        x = self.enter(images)
        skipped = []
        for encode in self.encode:
            skipped.append(x)
            x = encode(functional.max_pool2d(x, 2))
        for enlarge, decode in zip(self.enlarge, self.decode, strict=True):
            x = decode(torch.cat([enlarge(x), skipped.pop()], 1))
        logits: Tensor = self.classify(x)
        return logits


class Espcn(nn.Sequential):
    """Super-resolution of one channel by sub-pixel convolution (Shi and others, 2016)."""

    def __init__(self, scale: int = 3) -> None:
        super().__init__(
            nn.Conv2d(1, 64, 5, padding=2),
            nn.ReLU(),
            nn.Conv2d(64, 64, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(64, 32, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(32, scale * scale, 3, padding=1),
            nn.PixelShuffle(scale),
        )
