import numpy as np
import pytest

from support.text_models import model

UNCHANGED = ["--fit=stretch", "--resample=pillow-bilinear", "--channel-order=rgb", "--divisor=1"]


@pytest.fixture
def seen(cli, folder):
    """Gives the pixels that the command hands to a model of this height and width."""

    def read(path, shape, *flags):
        ports = f"(float[1,3,{shape[0]},{shape[1]}] x) => (float[1,3,1,1] y)"
        (folder / "sized.onnx").write_bytes(model(ports + "{ y = GlobalAveragePool(x) }"))
        assert cli("classify", "sized.onnx", path, "--raw", "--dump-input=seen.npy", *UNCHANGED, *flags).stderr == ""
        return np.load("seen.npy")[0].transpose(1, 2, 0)

    return read
