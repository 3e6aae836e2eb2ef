"""Import of ONNX models into `conv` ops on static tensors."""

from convopt.frontend.onnx.files import load_onnx
from convopt.frontend.onnx.graph import check_supported, import_onnx
from convopt.frontend.onnx.ports import OnnxInput, input_ports

__all__ = ["OnnxInput", "check_supported", "import_onnx", "input_ports", "load_onnx"]
