"""Small IR models, written layer by layer."""

import numpy as np


def element_type(dtype):
    dtype = np.dtype(dtype)
    return f"{dtype.kind}{8 * dtype.itemsize}"


def attributes(values):
    return " ".join(f'{key}="{",".join(map(str, v)) if isinstance(v, tuple) else v}"' for key, v in values.items())


def rt_info(name, **values):
    return f'<rt_info><attribute name="{name}" version="0" {attributes(values)}/></rt_info>'


class Ir:
    """Each method returns the new layer's first output, as (layer id, port id)."""

    def __init__(self, version=11):
        self.version = version
        self.layers, self.edges, self.weights, self.extra = [], [], b"", ""

    def layer(self, kind, name, *inputs, outputs=1, names=None, info="", port_info="", opset=1, **data):
        number = 3 * len(self.layers) + 1
        for port, (source, source_port) in enumerate(inputs):
            self.edges.append(
                f'<edge from-layer="{source}" from-port="{source_port}" to-layer="{number}" to-port="{port}"/>'
            )
        named = f' names="{names}"' if names else ""
        into = "".join(f'<port id="{port}"/>' for port in range(len(inputs)))
        out = "".join(f'<port id="{7 + port}" precision="FP32"{named}>{port_info}</port>' for port in range(outputs))
        self.layers.append(
            f'<layer id="{number}" name="{name}" type="{kind}" version="opset{opset}"><data {attributes(data)}/>{info}'
            f"{f'<input>{into}</input>' if into else ''}{f'<output>{out}</output>' if out else ''}</layer>"
        )
        return number, 7

    def parameter(self, name, shape, element_type="f32", **options):
        return self.layer("Parameter", name, shape=shape, element_type=element_type, **options)

    def constant(self, values, dtype="f4"):
        values = np.asarray(values, dtype)
        place = {"offset": len(self.weights), "size": values.nbytes}
        self.weights += values.tobytes()
        name = f"constant{len(self.layers)}"
        return self.layer("Const", name, shape=values.shape, element_type=element_type(dtype), **place)

    def results(self, *sources, **options):
        for source in sources:
            self.layer("Result", f"result{len(self.layers)}", source, outputs=0, **options)
        return self

    def xml(self):
        layers, edges = "\n".join(self.layers), "\n".join(self.edges)
        return (
            f'<net name="test" version="{self.version}">\n'
            f"<layers>\n{layers}\n</layers>\n<edges>\n{edges}\n</edges>{self.extra}\n</net>\n"
        )

    def write(self, path):
        path.write_text(self.xml())
        if self.weights:
            path.with_suffix(".bin").write_bytes(self.weights)
        return path


def negate(shape, element_type="f32", version=11, **options):
    """out = -data, with those as the names of both the layers and the tensors."""
    ir = Ir(version)
    data = ir.parameter("data", shape, element_type, names="data", **options)
    return ir.results(ir.layer("Negative", "out", data, names="out"))


def gains(shape, factors):
    """out = data * factors."""
    ir = Ir()
    data = ir.parameter("data", shape, names="data")
    return ir.results(ir.layer("Multiply", "out", data, ir.constant(factors), names="out"))
