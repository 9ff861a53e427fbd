"""Checks Tercel against ONNX Runtime on many PyTorch exports. See README.md in this folder."""
