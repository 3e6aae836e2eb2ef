"""PyTorch as a source, through its own ONNX exporter."""
