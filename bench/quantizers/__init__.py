"""Tercel's quantiser against those of NNCF and ONNX Runtime."""
