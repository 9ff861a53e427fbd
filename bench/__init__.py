"""Measures Tercel against other inference engines. See README.md in this folder."""

import os

# The peers otherwise report their use over the network, from threads that disturb the timings.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["NNCF_CI"] = "1"
# NumPy would start threads that spin.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
