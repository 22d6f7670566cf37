"""From trained runs to a bundle of checked ONNX and TFLite files."""
