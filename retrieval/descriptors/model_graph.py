"""DINOv2-small as an int8 ONNX graph. Run as `python -m retrieval.descriptors.model_graph WEIGHTS GRAPH`.

Every layer rounds its input to 8 bits, so a difference in the last bit of a float grows from layer to layer.
Use only operators that give the same bits on every CPU, and check with `python -m benchmarks.cpus`.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from safetensors.numpy import load_file

from retrieval.descriptors.model_store import CHANNELS, GRID, LAYERS, PATCH

HEADS = 6
HEAD_WIDTH = CHANNELS // HEADS
TRAINED_GRID = 37
TRAINED_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
TRAINED_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)
# Without VNNI, a CPU adds two byte products in 16 bits. 2 * 255 * 63 fits, so every CPU gets the same sums.
LARGEST_WEIGHT = 63
RUNTIME_DOMAIN = "com.microsoft"


class _Transformer:
    """Collects nodes and constants. Each method returns the name of its result, (1, tokens, channels)."""

    def __init__(self, weights: dict[str, NDArray[np.float32]]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def embedding(self, patches: str, grid: int) -> str:
        """Turn patches into tokens. A grey picture's three colour planes are equal, so one summed filter serves."""
        filters, bias = self._weight_and_bias("embeddings.patch_embeddings.projection")
        filters = filters.reshape(CHANNELS, 3, PATCH * PATCH) / TRAINED_SPREAD[:, None]
        bias = bias - (filters.sum(2, np.float64) * TRAINED_MEAN).sum(1).astype(np.float32)
        positions = self.weights["embeddings.position_embeddings"][0]
        planes = np.ascontiguousarray(positions[1:].T).reshape(CHANNELS, TRAINED_GRID, TRAINED_GRID)
        resized = np.array([Image.fromarray(plane).resize((grid, grid), Image.Resampling.BICUBIC) for plane in planes])
        tokens = self.node("MatMul", patches, filters.sum(1).T / 255)
        tokens = self.node("Add", tokens, resized.reshape(CHANNELS, -1).T + bias)
        return self.node("Concat", self.weights["embeddings.cls_token"] + positions[0], tokens, axis=1)

    def layer(self, tokens: str, number: int) -> str:
        name = f"encoder.layer.{number - 1}"
        normed = self.norm(tokens, f"{name}.norm1")
        mixed = self._attention(normed, f"{name}.attention.attention")
        gains = [self.weights[f"{name}.layer_scale{half}.lambda1"] for half in (1, 2)]
        tokens = self.node("Add", tokens, self._dense(mixed, f"{name}.attention.output.dense", gains[0]))
        hidden = self.node("Gelu", self._dense(self.norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"))
        return self.node("Add", tokens, self._dense(hidden, f"{name}.mlp.fc2", gains[1]))

    def norm(self, tokens: str, name: str) -> str:
        return self.node("LayerNormalization", tokens, *self._weight_and_bias(name), epsilon=1e-6)

    def _attention(self, tokens: str, name: str) -> str:
        """Self-attention with the softmax written out.

        ONNX Runtime's Softmax and MultiHeadAttention add up in an order that depends on the CPU.
        """

        def by_head(part: str, axes: list[int], gain: float = 1) -> str:
            projected = self._dense(tokens, f"{name}.{part}", gain)
            return self.node("Transpose", self.node("Reshape", projected, np.array([-1, HEADS, HEAD_WIDTH])), perm=axes)

        queries = by_head("query", [1, 0, 2], HEAD_WIDTH**-0.5)  # (heads, tokens, HEAD_WIDTH), like the values
        keys, values = by_head("key", [1, 2, 0]), by_head("value", [1, 0, 2])
        scores, last_axis = self.node("MatMul", queries, keys), np.array([-1])  # (heads, tokens, tokens)
        shares = self.node("Exp", self.node("Sub", scores, self.node("ReduceMax", scores, last_axis)))
        mixed = self.node("Div", self.node("MatMul", shares, values), self.node("ReduceSum", shares, last_axis))
        return self.node("Reshape", self.node("Transpose", mixed, perm=[1, 0, 2]), np.array([1, -1, CHANNELS]))

    def _dense(self, tokens: str, name: str, gain: NDArray[np.float32] | float = 1) -> str:
        """A linear layer with int8 weights. Its output is multiplied by `gain`, a number or (outputs,)."""
        matrix, bias = self._weight_and_bias(name)
        return self._int8_product(tokens, matrix.T * gain, bias * gain)

    def _int8_product(self, tokens: str, matrix: NDArray[np.float32], bias: NDArray[np.float32]) -> str:
        """`tokens @ matrix + bias`. Each column of the (inputs, outputs) matrix is quantised in steps of its own."""
        steps = np.maximum(np.abs(matrix).max(0), 1e-12) / LARGEST_WEIGHT
        quantised = np.rint(matrix / steps).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", tokens, quantised, steps, "", bias, domain=RUNTIME_DOMAIN)

    def _weight_and_bias(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]


def build_graph(weights: Path, layers: tuple[int, ...] = LAYERS, grid: int = GRID) -> bytes:
    """The graph from grey patches, (1, grid², PATCH²), to normalised tokens, (layers, 1 + grid², CHANNELS).

    It takes one picture at a time. Activations are quantised by their range, so the pictures of a batch would
    change each other's results.
    """
    net = _Transformer(load_file(weights))
    tokens, outputs = net.embedding("patches", grid), []
    for number in range(1, max(layers) + 1):
        tokens = net.layer(tokens, number)
        if number in layers:
            outputs.append(net.norm(tokens, "layernorm"))
    stacked = net.node("Concat", *outputs, axis=0)
    graph = helper.make_graph(
        net.nodes,
        "dinov2-small",
        [helper.make_tensor_value_info("patches", TensorProto.FLOAT, [1, grid * grid, PATCH * PATCH])],
        [helper.make_tensor_value_info(stacked, TensorProto.FLOAT, [len(layers), 1 + grid * grid, CHANNELS])],
        net.constants,
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(build_graph(Path(sys.argv[1])))
