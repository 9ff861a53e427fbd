"""Runs a model that has the operator acme.Posterize, which rounds each value in [0, 1] to one of a few levels."""

import sys

import numpy as np
import tercel
from numpy.typing import NDArray

operators = tercel.Operators()


@operators.add("acme", "Posterize", infer=lambda x: x)
def posterize(x: NDArray[np.float32], levels: int = 2) -> NDArray[np.float32]:
    return np.asarray(np.rint(x * (levels - 1)) / (levels - 1), np.float32)


model = tercel.Model(sys.argv[1], operators=operators)
(y,) = model.run({model.inputs[0].name: np.array([0.1, 0.4, 0.6, 0.9], np.float32)}).values()
print(*(f"{value:g}" for value in y), sep="\n")
