"""Models as exporters leave them: in a folder, and with every axis dynamic."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import tercel
from PIL import Image

from support.onnx_oracle import parse
from support.toy_tasks import COLORS

pytestmark = pytest.mark.usefixtures("folder")

ORANGE = np.full((5, 7, 3), (200, 100, 0), "u1")


def open_model(channels, first="t = Identity(x)", last="m = GlobalAveragePool(c) y = Flatten(m)"):
    """Its scores are the means of its channels, of which only the weights give the number."""
    weights = np.eye(channels, dtype="f4")[..., None, None]
    graph = f"(float[a,b,c,d] x) => (float[a,?] y) {{ {first} c = Conv(t, w) {last} }}"
    return parse(graph, w=weights, row=[1, channels * 36], axis=[3]).SerializeToString()


def put(*files, content=COLORS):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


@pytest.mark.parametrize("first", ["t = Identity(x)", "t = Transpose<perm=[0,3,1,2]>(x)"], ids=["nchw", "nhwc"])
@pytest.mark.parametrize(("channels", "scores"), [(3, [200, 100, 0]), (1, [118.5])])
def test_the_network_shows_its_channels_and_layout(first, channels, scores):
    classify = tercel.Classifier(open_model(channels, first), divisor=1, activation="none", size=8)
    for results in classify([ORANGE, ORANGE]):
        assert [each.score for each in results] == pytest.approx(scores, abs=0.51)


def test_a_network_of_other_channels_is_refused():
    with pytest.raises(tercel.Error, match=r"takes no picture of 224x224 with 1 or 3 channels.*Conv"):
        tercel.Classifier(open_model(4), divisor=1)


def test_a_network_of_one_size_is_tried_at_the_stated_one():
    model = open_model(3, last="y = Reshape(c, row)")
    with pytest.raises(tercel.Error, match="set size"):
        tercel.Classifier(model, divisor=1)
    assert tercel.Classifier(model, divisor=1, size=6, activation="none")(ORANGE)[0].score == 200


def test_an_export_by_optimum_loads_from_its_folder(cli):
    put("export/model.onnx", content=open_model(3))
    Path("export/config.json").write_text(json.dumps({"model_type": "vit", "id2label": dict(enumerate("rgb"))}))
    Path("export/preprocessor_config.json").write_text('{"image_processor_type": "ViTImageProcessor", "size": 8}')
    classify = tercel.Classifier("export")
    assert [each.label for each in classify(ORANGE)] == ["r", "g", "b"]
    assert pickle.loads(pickle.dumps(classify))(ORANGE) == classify(ORANGE)
    Image.fromarray(ORANGE).save("orange.png")
    assert cli("classify", "export/", "orange.png").stdout == cli("classify", "export/model.onnx", "orange.png").stdout
    assert "export/preprocessor_config.json" in cli("inspect", "export").stdout


def test_a_folders_preset_is_tried_and_saved_beside_its_model(cli):
    put("export/onnx/model.onnx", content=open_model(3))
    for name, colour in ("0", "red"), ("2", "blue"):
        Path("pictures", name).mkdir(parents=True)
        Image.new("RGB", (4, 4), colour).save(f"pictures/{name}/a.png")
    assert "-1..1" in cli("inspect", "export", "--try", "pictures", "--save", "--activation=none").stdout
    assert tercel.Classifier("export").recipe.settings["preset"][1] == "export/onnx/model.tercel.json"


def test_a_model_that_no_task_reads_still_shows_its_settings(cli):
    put("export/model.onnx", content=open_model(3, last="m = GlobalAveragePool(c) y = Squeeze(m, axis)"))
    Path("export/preprocessor_config.json").write_text('{"image_processor_type": "BitImageProcessor"}')
    assert "pillow-bicubic" in cli("inspect", "export", "--task=detect").stdout


@pytest.mark.parametrize(
    ("chosen", "others"),
    [
        ("model.onnx", ["a.onnx", "onnx/model.onnx"]),
        ("onnx/model.onnx", ["onnx/model_int8.onnx"]),
        ("net.onnx", ["._net.onnx", "net.txt"]),
        ("onnx/net.onnx", []),
    ],
)
def test_which_file_a_folder_means(cli, chosen, others):
    put(f"f/{chosen}")
    put(*(f"f/{name}" for name in others), content=b"not this")
    assert tercel.Model(Path("f")).inputs[0].name == "x"
    cli("inspect", "f")


@pytest.mark.parametrize(
    ("files", "message"),
    [(["a.txt"], "no .onnx, .xml or .tercel file"), (["b.xml", "a.onnx"], "name one: a.onnx, b.xml")],
)
def test_a_folder_without_one_model_is_refused(files, message):
    put(*(f"f/{name}" for name in files))
    with pytest.raises(tercel.Error, match=f"^f: this directory has .*{message}"):
        tercel.Model("f")
