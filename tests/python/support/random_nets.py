"""Small convolutional networks in IR, with random weights. Each has an input `data` and an output `out`."""

import numpy as np

from support.ir_text import Ir


class _Net(Ir):
    def __init__(self):
        super().__init__()
        self.random = np.random.default_rng(0)

    def add(self, kind, *inputs, **data):
        return self.layer(kind, f"{kind}{len(self.layers)}", *inputs, **data)

    def end_with(self, kind, *inputs, **data):
        """One API goes by the layer's name, and the other by the tensor's."""
        return self.results(self.layer(kind, "out", *inputs, names="out", **data))

    def convolve(self, x, channels, outputs, side=3, stride=1, gain=1.0):
        weights = self.random.normal(0, gain * (2 / channels) ** 0.5 / side, (outputs, channels, side, side))
        geometry = {"strides": (stride,) * 2, "dilations": (1, 1), "pads_begin": (side // 2,) * 2}
        return self.add("Convolution", x, self.constant(weights), pads_end=geometry["pads_begin"], **geometry)

    def features(self, side):
        """32 channels at a quarter of the size, from BGR between 0 and 255."""
        x = self.add("Subtract", self.parameter("data", (1, 3, side, side), names="data"), self.constant(128))
        x = self.add("ReLU", self.convolve(x, 3, 16, stride=2, gain=1 / 64))
        return self.add("ReLU", self.convolve(x, 16, 32, stride=2))

    def reshape(self, x, *shape):
        return self.add("Reshape", x, self.constant(shape, "i8"), special_zero="false")


def enlarger(height, width):
    """Doubles the size of a grey picture."""
    net = _Net()
    x = net.add("ReLU", net.convolve(net.parameter("data", (1, 1, height, width), names="data"), 1, 32, side=5))
    x = net.convolve(net.add("ReLU", net.convolve(x, 32, 32)), 32, 4)
    x = net.add("DepthToSpace", x, block_size=2, mode="depth_first")
    return net.end_with("Sigmoid", x)


def detector(most):
    """A single-shot detector of three classes, which keeps the `most` best boxes."""
    net = _Net()
    features = net.features(64)

    def head(outputs):
        x = net.add("Transpose", net.convolve(features, 32, outputs, gain=0.3), net.constant([0, 2, 3, 1], "i8"))
        return net.reshape(x, -1, 4)

    offsets, scores = net.reshape(head(8), 1, -1), net.reshape(net.add("SoftMax", head(8), axis=1), 1, -1)
    sizes = net.constant([16, 16], "i8"), net.constant([64, 64], "i8")
    variance = 0.1, 0.1, 0.2, 0.2
    priors = net.add(
        "PriorBoxClustered", *sizes, width=(8, 14), height=(12, 10), step=4, offset=0.5, clip="true", variance=variance
    )
    choice = {"top_k": 100, "keep_top_k": most, "nms_threshold": 0.4, "confidence_threshold": 0.1}
    coding = {"code_type": "caffe.PriorBoxParameter.CENTER_SIZE", "normalized": "true", "clip_after_nms": "true"}
    inputs = offsets, scores, net.reshape(priors, 1, 2, -1)
    return net.end_with("DetectionOutput", *inputs, num_classes=4, **choice, **coding)


def classifier():
    """Of ten classes."""
    net = _Net()
    x = net.add("ReduceMean", net.convolve(net.features(32), 32, 10), net.constant([2, 3], "i8"), keep_dims="true")
    return net.end_with("SoftMax", x, axis=1)
