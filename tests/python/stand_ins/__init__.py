"""The libraries that stand in for OpenVINO and ONNX Runtime, and `tercel exec`, which puts them in place."""
