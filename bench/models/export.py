"""Builds PyTorch networks and exports them to ONNX."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import Tensor, nn

from bench.models import networks, pictures
from bench.models.recipe import Recipe

_LINEAR_LAYERS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.Linear)
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, torchvision.ops.FrozenBatchNorm2d)
_CALIBRATION_BATCH = 4
_CALIBRATION_PIXELS = 2_000_000


class _TensorOutputs(nn.Module):
    """Flattens a network's lists and dictionaries of results into a tuple."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(_tensors_in(self.network(images)))


def _tensors_in(result: Any) -> list[Tensor]:
    if isinstance(result, Tensor):
        return [result]
    parts = result.values() if isinstance(result, dict) else result
    return [tensor for part in parts for tensor in _tensors_in(part)]


def _randomise_constants(network: nn.Module, bias: float) -> None:
    """Replaces initial ones and zeros, which switch branches off and let engines skip work."""
    for name, parameter in network.named_parameters():
        if parameter.min() != parameter.max():
            continue
        if name.endswith(("bias", "beta")):
            # Mostly positive: with centred activations a deep random network is chaotic, and
            # magnifies rounding errors until no two engines agree. A detector's prior is kept.
            parameter += torch.empty_like(parameter).normal_(bias, 0.2)
        elif parameter.squeeze().dim() <= 1:
            parameter.uniform_(0.4, 0.8)
        else:
            parameter.normal_(0.0, 0.1)


def _calibrate(network: nn.Module, shape: Sequence[int]) -> None:
    """Gives every layer an output of about unit variance, in one pass over synthetic pictures."""
    seen: set[nn.Module] = set()  # A head shared by several scales is set by the first.

    def rescale(layer: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if layer in seen:
            return output
        if not inputs[0].any():  # As the first guess of a network that iterates.
            return output
        seen.add(layer)
        bias_alone = layer.forward(torch.zeros_like(inputs[0]))
        layer.weight /= (output - bias_alone).square().mean().sqrt()
        rescaled: Tensor = layer.forward(*inputs)
        return rescaled

    def set_statistics(norm: Any, inputs: tuple[Tensor, ...]) -> None:
        by_channel = inputs[0].transpose(0, 1).flatten(1)
        variance = by_channel.var(1)
        norm.running_mean.copy_(by_channel.mean(1))
        # The floor keeps a channel that is all but dead in this batch from being blown up.
        norm.running_var.copy_(variance + 0.1 * variance.mean())

    hooks = []
    for layer in network.modules():
        if isinstance(layer, _LINEAR_LAYERS):
            hooks.append(layer.register_forward_hook(rescale))
        elif isinstance(layer, _BATCH_NORMS):
            hooks.append(layer.register_forward_pre_hook(set_statistics))
    batch = min(_CALIBRATION_BATCH, math.ceil(_CALIBRATION_PIXELS / math.prod(shape[2:])))
    network(torch.from_numpy(pictures.synthetic((batch, *shape[1:]), seed=1)))
    for hook in hooks:
        hook.remove()


def _copy_weights(twin: nn.Module, network: nn.Module) -> None:
    """Two libraries name the tensors of one architecture differently, but list them in the same order."""
    for source, target in zip(twin.state_dict().values(), network.state_dict().values(), strict=True):
        target.copy_(source.reshape(target.shape))
    norms = ([layer for layer in each.modules() if isinstance(layer, nn.BatchNorm2d)] for each in (twin, network))
    for source_norm, target_norm in zip(*norms, strict=True):
        target_norm.eps = source_norm.eps


def _construct(recipe: Recipe) -> Any:
    match recipe.library:
        case "timm":
            import timm  # A machine that only runs bench.inference.gpu need not have it.

            return timm.create_model(recipe.architecture, pretrained=recipe.trained, exportable=True, **recipe.options)
        case "torchvision":
            network = torchvision.models.get_model(recipe.architecture, **recipe.options)
            if recipe.timm_twin:
                _copy_weights(_construct(Recipe("timm", recipe.timm_twin, trained=True)), network)
            return network
        case "transformers":
            import transformers  # Slow to import, and seldom needed.

            config = transformers.AutoConfig.from_pretrained(recipe.architecture)
            network_class = getattr(transformers, config.architectures[0])
            return network_class.from_pretrained(recipe.architecture, **recipe.options)
        case "local":
            return getattr(networks, recipe.architecture)(**recipe.options)
        case "varied":
            from bench.models import varied  # It needs timm.

            return getattr(varied, recipe.architecture)(**recipe.options)


def build(recipe: Recipe) -> nn.Module:
    """The network, ready for inference. Untrained weights are the same on every call."""
    torch.manual_seed(0)
    network = _TensorOutputs(_construct(recipe)).eval().requires_grad_(False)
    if not recipe.trained:
        _randomise_constants(network, recipe.bias)
        _calibrate(network, recipe.shape)
    return network


def export(recipe: Recipe, path: Path) -> None:
    """Writes the network as one ONNX file, whose input is named "images"."""
    network = build(recipe)
    example = torch.from_numpy(pictures.synthetic(recipe.shape))
    options: dict[str, Any]
    if recipe.exporter == "dynamo":
        axes = dict.fromkeys(recipe.dynamic_axes, torch.export.Dim.DYNAMIC)
        options = {"dynamo": True, "dynamic_shapes": (axes,), "external_data": False}
    else:
        names = {axis: f"axis{axis}" for axis in recipe.dynamic_axes}
        options = {"dynamo": False, "dynamic_axes": {"images": names}, "opset_version": 17}

    partial = path.with_suffix(".partial")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(network, (example,), partial, input_names=["images"], verbose=False, **options)
    partial.replace(path)
