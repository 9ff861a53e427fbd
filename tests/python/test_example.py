"""The C++ example."""

import subprocess

from text_models import model


def test_run_model(cli_path, tmp_path):
    # The scores are -m, 0.5 and m, for the mean level m.
    graph = """(float[1,3,224,224] x) => (float[1,3,1,1] y)
        <float[3,1,1] slope = {-1, 0, 1}, float[3,1,1] bias = {0, 0.5, 0}>
        { mean = GlobalAveragePool(x) scaled = Mul(mean, slope) y = Add(scaled, bias) }"""
    (tmp_path / "model.onnx").write_bytes(model(graph))
    printed = subprocess.check_output([cli_path.with_name("run_model"), tmp_path / "model.onnx"], text=True)
    assert printed == "level -1: class 0\nlevel 0: class 1\nlevel 1: class 2\n"
