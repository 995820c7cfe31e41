"""Products with a constant matrix in 8-bit integers, for processors without bfloat16."""

from collections.abc import Callable

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from avowal.audio.clip import Floats
from avowal.runtime.onnx_session import create_inference_session

# Without VNNI, a sum of two products with 8-bit weights can saturate, so they have 7 bits.
MAX_WEIGHT = 63
MAX_INPUT, INPUT_ZERO_POINT = 127, 128


def compile_int8_product(matrix: Floats, thread_count: int) -> Callable[[Floats], Floats]:
    """`rows @ matrix`. Each row has its own scale, so its result does not depend on the others."""
    column_scales = np.abs(matrix).max(axis=0) / MAX_WEIGHT + np.finfo(np.float32).tiny
    constants = {
        "matrix": np.rint(matrix / column_scales).astype(np.int8),
        "column_scales": column_scales,
        "step": np.float32(1 / MAX_INPUT),
        "zero_point": np.uint8(INPUT_ZERO_POINT),
        "epsilon": np.float32(1e-20),
        "axes": np.array([1]),
    }
    nodes = [
        helper.make_node("Abs", ["rows"], ["magnitudes"]),
        helper.make_node("ReduceMax", ["magnitudes", "axes"], ["maxima"]),
        helper.make_node("Add", ["maxima", "epsilon"], ["row_scales"]),
        helper.make_node("Div", ["rows", "row_scales"], ["normalized"]),
        helper.make_node("QuantizeLinear", ["normalized", "step", "zero_point"], ["quantized"]),
        helper.make_node(
            "MatMulIntegerToFloat",
            ["quantized", "matrix", "step", "column_scales", "zero_point"],
            ["unscaled"],
            domain="com.microsoft",
        ),
        helper.make_node("Mul", ["unscaled", "row_scales"], ["product"]),
    ]
    rows, product = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["row_count", size])
        for name, size in zip(("rows", "product"), matrix.shape, strict=True)
    )
    tensors = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    model = helper.make_model(
        helper.make_graph(nodes, "product", [rows], [product], tensors),
        ir_version=10,
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)],
    )
    session = create_inference_session(model.SerializeToString(), thread_count)
    return lambda values: session.run(None, {"rows": values})[0]
