"""Tercel as an `onnx.backend`. TERCEL_DEVICE chooses the device that it runs on."""

import os

import onnx.backend.base
import tercel

DEVICE = os.environ.get("TERCEL_DEVICE", "cpu")


class Prepared(onnx.backend.base.BackendRep):
    def __init__(self, model):
        self.model = tercel.Model(model.SerializeToString(), device=DEVICE)
        weights = {tensor.name for tensor in model.graph.initializer}
        self.names = [value.name for value in model.graph.input if value.name not in weights]

    def run(self, inputs, **kwargs):
        outputs = self.model.run(dict(zip(self.names, inputs, strict=True)))
        return tuple(outputs[port.name] for port in self.model.outputs)


class Backend(onnx.backend.base.Backend):
    @classmethod
    def prepare(cls, model, device="CPU", **kwargs):
        return Prepared(model)

    @classmethod
    def supports_device(cls, device):
        return device == "CPU"
