"""The models that the programs in tests/onnxruntime load."""

import onnx.parser

NET = """
<ir_version: 8, opset_import: ["" : 17], producer_name: "maker", domain: "org.example", model_version: 7,
 doc_string: "Über the model", metadata_props: ["labels" : "cat,dog"]>
net (float[n,3] x, float[n,3] bias, float[3] gain = {1, 2, 3})
    => (float[n,3] sum, float[n,2] product, float[n,3] same, float[2] fixed)
    <float[3,2] weights = {1, -1, 2, 0, -3, 4}> {
  sum = Add(inner, bias)
  inner = Mul(x, gain)
  product = MatMul(sum, weights)
  same = Identity(x)
  fixed = Constant<value = float[2] {8, 9}>()
}"""

PLAIN = {
    "any_rank": "(float[] x) => (float[] y) { y = Relu(x) }",
    "undeclared_output": "(uint8[4,?,3] x) => (int64[] y) { y = Shape(x) }",
    "unknown_op": "(float[3] x) => (float[3] y) { y = Unknown(x) }",
    "unknown_domain": "(float[3] x) => (float[3] y) { y = test.Unknown(x) }",
    "missing_attribute": "(float[3] x) => (float[3] y) { y = Cast(x) }",
    "undefined_value": "(float[3] x) => (float[3] y) { y = Add(x, nothing) }",
    "no_broadcast": "(float[3] x, float[4] z) => (float[3] y) { y = Add(x, z) }",
    "endless": """(float[1,3] x) => (float[1,3] sum) <int64 count = {1000000000000}, bool yes = {1}> {
        sum = Loop(count, yes, x) <body = step (int64 i, bool on, float[1,3] a) => (bool again, float[1,3] b) {
            again = Identity(on) b = Neg(a) }> }""",
}

DESCRIBE = 'test.Describe<scale = 0.5, shift = 3, label = "ünï code", sizes = [4, -5], weights = [0.25, 8.0]>'
INTEGERS = "i = Cast<to = 7>(x)"

#: What follows `(float[n,3] x) =>`, for each library.
LEGACY = {
    "describe": f"(float[] y) {{ a = Neg(x) b = {DESCRIBE}(a) y = Relu(b) }}",
    "constant_input": f"(float[] y) <float[3] c = {{1, 2, 3}}> {{ a = {DESCRIBE}(c) y = Add(a, x) }}",
    "positives": "(float[] y, float[] z) { y = test.Positives(x) z = Concat<axis = 0>(y, y) }",
    "optional": '(float[] y, float[] z, float[] w) { y, "", z = test.Optional(x, "", x) w = test.Optional(x) }',
    "variadic": "(float[] y, float[] z) { a = Abs(x) y, z = test.Variadic(x, a, x) }",
    "by_type": f"(float[] y, int64[] z) {{ y = test.Multiply(x) {INTEGERS} z = test.Multiply(i) }}",
    "any_type": f"(int64[] y) {{ {INTEGERS} j = test.Any(i) y = Neg(j) }}",
    "delegate": "(float[] y, float[] z) { z, y = test.Delegate(x) }",
    "picky": "(float[] y) { [fussy] y = test.Picky<least = 0.0>(x) }",
    "no_attribute": "(float[] y) { y = test.Picky(x) }",
    "wrong_type": f"(float[] y) {{ {INTEGERS} y = test.Positives(i) }}",
    "too_many": "(float[] y) { y = test.Positives(x, x) }",
    "too_few": "(float[] y) { y = test.Variadic(x) }",
    "elsewhere": "(float[] y) { y = test.Elsewhere(x) }",
}
RECENT = {
    "repeat": """(float[] y) {
        [echo] r = test.Repeat<times = 2, factors = float[2] {1, -2}>(x) y = Transpose<perm = [0, 2, 1]>(r) }""",
    "refuse": "(float[] y) { y = test.RefuseNegatives(x) }",
}
VERSIONED = [f"versioned_{version}" for version in (2, 3, 5)]


def parse(signature_and_body, test_version=1):
    header = f'<ir_version: 8, opset_import: ["" : 17, "test" : {test_version}]>'
    return onnx.parser.parse_model(f"{header} model {signature_and_body}")


def write(folder):
    models = {name: parse(text) for name, text in PLAIN.items()}
    models |= {name: parse(f"(float[n,3] x) => {text}") for name, text in (LEGACY | RECENT).items()}
    for name in VERSIONED:
        models[name] = parse("(float[n,3] x) => (float[] y) { y = test.Versioned(x) }", test_version=name[-1])
    models["net"] = net = onnx.parser.parse_model(NET)
    net.graph.doc_string = "About the graph"
    whole = net.SerializeToString()
    files = {name: model.SerializeToString() for name, model in models.items()}
    files |= {"junk": b"This is no model.\n", "truncated": whole[: len(whole) // 2], "empty": b""}
    for name, content in files.items():
        (folder / f"{name}.onnx").write_bytes(content)

    for name in "external", "lost_weights":
        model = onnx.load_from_string(whole)
        (weights,) = (tensor for tensor in model.graph.initializer if tensor.name == "weights")
        weights.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights), weights.name))
        onnx.save(model, folder / f"{name}.onnx", save_as_external_data=True, location=f"{name}.data", size_threshold=0)
    (folder / "lost_weights.data").unlink()
