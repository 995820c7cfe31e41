"""Runs any task's networks: on a CPU with ONNX Runtime, or on a GPU with torch."""
