"""Benchmarks of FFmpeg on Tercel's stand-ins for OpenVINO and ONNX Runtime."""
