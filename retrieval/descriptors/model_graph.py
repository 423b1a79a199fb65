"""DINOv2-small as an int8 ONNX graph. Run as `python -m retrieval.descriptors.model_graph WEIGHTS GRAPH`."""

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
        """The three colour planes of a grey picture are equal, so their filters add up to one."""
        filters, bias = self._pair("embeddings.patch_embeddings.projection")
        filters = filters.reshape(CHANNELS, 3, PATCH * PATCH) / TRAINED_SPREAD[:, None]
        bias = bias - np.einsum("cpx,p->c", filters, TRAINED_MEAN)
        positions = self.weights["embeddings.position_embeddings"][0]
        planes = np.ascontiguousarray(positions[1:].T).reshape(CHANNELS, TRAINED_GRID, TRAINED_GRID)
        resized = np.array([Image.fromarray(plane).resize((grid, grid), Image.Resampling.BICUBIC) for plane in planes])
        tokens = self.node("MatMul", patches, filters.sum(1).T / 255)
        tokens = self.node("Add", tokens, resized.reshape(CHANNELS, -1).T + bias)
        return self.node("Concat", self.weights["embeddings.cls_token"] + positions[0], tokens, axis=1)

    def layer(self, tokens: str, number: int) -> str:
        name = f"encoder.layer.{number - 1}"
        normed = self.norm(tokens, f"{name}.norm1")
        parts = [self._dense(normed, f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
        mixed = self.node("MultiHeadAttention", *parts, num_heads=HEADS, domain=RUNTIME_DOMAIN)
        tokens = self.node("Add", tokens, self._dense(mixed, f"{name}.attention.output.dense", f"{name}.layer_scale1"))
        hidden = self.node("Gelu", self._dense(self.norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"))
        return self.node("Add", tokens, self._dense(hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2"))

    def norm(self, tokens: str, name: str) -> str:
        return self.node("LayerNormalization", tokens, *self._pair(name), epsilon=1e-6)

    def _dense(self, tokens: str, name: str, gain_name: str = "") -> str:
        matrix, bias = self._pair(name)
        if gain_name:
            gain = self.weights[f"{gain_name}.lambda1"]
            matrix, bias = matrix * gain[:, None], bias * gain
        steps = np.maximum(np.abs(matrix).max(1), 1e-12) / LARGEST_WEIGHT
        whole = np.rint(matrix.T / steps).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", tokens, whole, steps, "", bias, domain=RUNTIME_DOMAIN)

    def _pair(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]


def build_graph(weights: Path, layers: tuple[int, ...] = LAYERS, grid: int = GRID) -> bytes:
    """One picture's grey patches in; the normed tokens of `layers` out, the class token first.

    There is no batch axis to fill: activations are quantised by their range, which must be one image's alone.
    """
    net = _Transformer(load_file(weights))
    tokens, taps = net.embedding("patches", grid), []
    for number in range(1, max(layers) + 1):
        tokens = net.layer(tokens, number)
        if number in layers:
            taps.append(net.norm(tokens, "layernorm"))
    stacked = net.node("Concat", *taps, axis=0)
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
