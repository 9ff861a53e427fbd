"""Reading and running OpenVINO IR models."""
