"""Small networks for kinds of work that classifiers and detectors do not have."""

import timm
import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional


class _Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = super().forward(x)
        return x + y


def _doubled(x: Tensor) -> Tensor:
    y: Tensor = functional.interpolate(x, scale_factor=2.0, mode="bilinear", align_corners=True)
    return y


class StyleTransfer(nn.Sequential):
    """Mirrored padding, instance norms and 9x9 windows (Johnson and others, 2016)."""

    def __init__(self) -> None:
        def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> list[nn.Module]:
            padded = nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="reflect")
            return [padded, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU()]

        super().__init__(
            *conv(3, 32, 9),
            *conv(32, 64, stride=2),
            *conv(64, 128, stride=2),
            *(_Residual(*conv(128, 128), *conv(128, 128)[:2]) for _ in range(5)),
            nn.Upsample(scale_factor=2),
            *conv(128, 64),
            nn.Upsample(scale_factor=2),
            *conv(64, 32),
            conv(32, 3, 9)[0],
        )


class OpticalFlow(nn.Module):
    """Torchvision's small RAFT, on a picture and a shifted copy."""

    def __init__(self) -> None:
        super().__init__()
        self.raft = torchvision.models.optical_flow.raft_small()

    def forward(self, images: Tensor) -> Tensor:
        flow: Tensor = self.raft(images, images.roll(3, 3), num_flow_updates=4)[-1]
        return flow


class Depth(nn.Module):
    """A light backbone whose scales are fused from coarse to fine, as in MiDaS."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.backbone = timm.create_model("efficientnet_lite0", features_only=True, out_indices=(1, 2, 3, 4))
        channels = self.backbone.feature_info.channels()
        self.enter = nn.ModuleList(nn.Conv2d(each, width, 3, padding=1) for each in channels)
        self.refine = nn.ModuleList(_Residual(nn.ReLU(), nn.Conv2d(width, width, 3, padding=1)) for _ in channels)
        self.narrow = nn.Conv2d(width, 32, 3, padding=1)
        self.leave = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 1, 1), nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        x = torch.zeros(())
        for enter, refine, level in reversed(list(zip(self.enter, self.refine, self.backbone(images), strict=True))):
            x = _doubled(refine(x + enter(level)))
        depth: Tensor = self.leave(_doubled(self.narrow(x)))
        return depth


class SegmentClasses(nn.Module):
    """Scores that are enlarged to the picture's size, and then the best class of each pixel."""

    def __init__(self, classes: int = 21) -> None:
        super().__init__()
        self.network = torchvision.models.segmentation.lraspp_mobilenet_v3_large(
            weights_backbone=None, num_classes=classes
        )

    def forward(self, images: Tensor) -> Tensor:
        best: Tensor = self.network(images)["out"].argmax(1)
        return best


class Video(nn.Module):
    """One of torchvision's networks for clips, whose frames are stacked from top to bottom in one picture."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.network = torchvision.models.get_model(name)

    def forward(self, images: Tensor) -> Tensor:
        side = images.shape[-1]
        scores: Tensor = self.network(images.reshape(-1, 3, int(images.shape[2] // side), side, side))
        return scores


class Recurrent(nn.Module):
    """Two bidirectional layers, which read a picture's rows."""

    def __init__(self, cell: str, inputs: int = 128, hidden: int = 256) -> None:
        super().__init__()
        self.layers = getattr(nn, cell)(inputs, hidden, num_layers=2, bidirectional=True)

    def forward(self, images: Tensor) -> Tensor:
        states: Tensor = self.layers(images[:, 0].transpose(0, 1))[0]
        return states


class Edges(nn.Sequential):
    """Classical filters on one channel: a blur, two gradients, their size, and a dilation."""

    def __init__(self) -> None:
        super().__init__(nn.Conv2d(1, 1, 5, padding=2), nn.Conv2d(1, 2, 3, padding=1), nn.AvgPool2d(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        gradients = super().forward(images)
        size: Tensor = functional.max_pool2d(gradients.square().sum(1, keepdim=True).sqrt(), 3, 1, 1)
        return size


class LatentDecoder(nn.Sequential):
    """Blocks with group norms that enlarge a small image, as a diffusion model's decoder has."""

    def __init__(self) -> None:
        def conv(inputs: int, outputs: int) -> list[nn.Module]:
            return [nn.GroupNorm(16, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1)]

        def stage(width: int) -> list[nn.Module]:
            block = _Residual(*conv(width, width), *conv(width, width))
            return [block, nn.Upsample(scale_factor=2), nn.Conv2d(width, width // 2, 3, padding=1)]

        super().__init__(nn.Conv2d(3, 128, 3, padding=1), *stage(128), *stage(64), *conv(32, 3))


class SiameseTracker(nn.Module):
    """Correlates a picture's features with those of its middle, which are thus a convolution's weights."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model("mobilenetv3_small_100", features_only=True, out_indices=(3,))
        self.widen = nn.Conv2d(48, 256, 1)
        self.score = nn.Conv2d(256, 4, 1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        scene, template = (self.widen(self.backbone(each)[0]) for each in (images, images[:1, :, 80:176, 80:176]))
        by_channel = functional.conv2d(scene, template.transpose(0, 1), groups=256)
        return self.score(by_channel), functional.conv2d(scene, template)


class RegionHead(nn.Module):
    """Picks the cells with the best scores, and pools a box around each, as a two-stage detector does."""

    def __init__(self, regions: int = 100) -> None:
        super().__init__()
        self.regions = regions
        self.backbone = timm.create_model("mobilenetv3_small_100", features_only=True, out_indices=(2,))
        self.widen = nn.Conv2d(24, 128, 1)
        self.score = nn.Conv2d(128, 80, 1)
        self.classify = nn.Linear(128 * 49, 80)

    def forward(self, images: Tensor) -> Tensor:
        features = self.widen(self.backbone(images)[0])[:1]
        cells = self.score(features).flatten().topk(self.regions).indices // 80
        grid = torch.cartesian_prod(*(torch.arange(float(side)) for side in features.shape[2:])).flip(1)
        boxes = functional.pad(torch.cat([grid - 6, grid + 6], 1), (1, 0))[cells]
        pooled = torchvision.ops.roi_align(features, boxes, 7, sampling_ratio=2)
        # Two scores that all but tie may come in either order.
        scores: Tensor = self.classify(pooled.flatten(1)).mean(0)
        return scores


class Warp(nn.Module):
    """Predicts a small flow, and samples the picture along it."""

    def __init__(self) -> None:
        super().__init__()
        self.flow = nn.Sequential(nn.AvgPool2d(8), nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 2, 1))

    def forward(self, images: Tensor) -> Tensor:
        flow = functional.interpolate(self.flow(images), scale_factor=8.0, mode="bilinear")
        down, across = (torch.linspace(-1, 1, int(side)) for side in images.shape[2:])
        grid = torch.stack(torch.meshgrid(across, down, indexing="xy"), -1)
        return functional.grid_sample(images, grid + 0.01 * flow.permute(0, 2, 3, 1), align_corners=True)
