"""Networks, their bundle on disk, ONNX export and randomisation."""
