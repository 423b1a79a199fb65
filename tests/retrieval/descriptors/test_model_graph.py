"""The hand-built graph against a plain implementation, and the vectors of `default-1` against pinned ones.

Rounding to int8 makes any two runs that differ at all differ by about 0.15, which would hide a small mistake.
So each comparison is also made without that rounding, under a much tighter tolerance.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file

from retrieval.descriptors import model, model_graph
from retrieval.descriptors.default import describe, projection
from retrieval.descriptors.drawn_bones import drawn_bones
from retrieval.descriptors.framing import evened, squeezed, trimmed
from retrieval.descriptors.model_store import checked_weights, ensure_model
from retrieval.onnx_sessions import open_session
from tests.retrieval.descriptors.plain_dinov2 import plain_tokens

PICTURE = np.pad(drawn_bones(1000), 20)
GREY = evened(squeezed(trimmed(PICTURE)))
AS_STORED, WITHOUT_INT8 = np.load(Path(__file__).with_name("default-1-vectors.npy"))
"""PICTURE's vector as release 0.1.0 computed it, with its own model and with `plain_tokens`."""


@pytest.fixture(scope="module")
def expected():
    return plain_tokens(load_file(checked_weights()), GREY)


def distance(one, other):
    return np.linalg.norm(one.astype(float) - other)


def test_without_int8_the_graph_equals_the_plain_implementation(expected, monkeypatch, tmp_path):
    def float_layer(net, tokens, matrix, bias):
        return net.node("Add", net.node("MatMul", tokens, matrix), bias)

    monkeypatch.setattr(model_graph._Transformer, "_int8_product", float_layer)
    (tmp_path / "float.onnx").write_bytes(model_graph.build_graph(checked_weights()))
    monkeypatch.setattr(model, "_session", lambda: open_session(tmp_path / "float.onnx"))
    assert np.abs(model.tokens(GREY) - expected).max() < 0.005


def test_with_int8_the_graph_stays_close_to_the_plain_implementation(expected):
    assert distance(model.tokens(GREY), expected) < 0.25 * np.linalg.norm(expected)
    assert distance(describe(PICTURE), projection().vector(expected)) < 0.25


def test_the_steps_before_and_after_the_model_give_the_pinned_vector(expected):
    assert distance(projection().vector(expected), WITHOUT_INT8) < 0.002


def test_a_new_vector_is_close_to_the_one_that_sites_have_stored():
    assert distance(describe(PICTURE), AS_STORED) < 0.2


def test_the_graph_avoids_what_is_known_to_differ_between_cpus():
    graph = onnx.load(ensure_model()).graph
    assert not [node.op_type for node in graph.node if "Softmax" in node.op_type or "Attention" in node.op_type]
    int8 = [onnx.numpy_helper.to_array(one) for one in graph.initializer if one.data_type == onnx.TensorProto.INT8]
    # Without VNNI, two products of a weight and a byte are added in 16 bits.
    assert 2 * 255 * max(int(np.abs(weights).max()) for weights in int8) < 2**15
