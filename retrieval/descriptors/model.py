"""Run the model on one picture."""

import os
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrieval.descriptors.model_store import GRID, PATCH, ModelUnavailable, ensure_model


@cache
def _session() -> Any:
    graph = ensure_model()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
        raise ModelUnavailable(f"{graph} could not be loaded. Delete it, and it is built again. {error}") from error


def tokens(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """A square of GRID * PATCH greys to (layers, 1 + GRID * GRID, CHANNELS): the class token, then the patches."""
    patches = grey.reshape(GRID, PATCH, GRID, PATCH).swapaxes(1, 2).reshape(1, GRID * GRID, PATCH * PATCH)
    return _session().run(None, {"patches": patches})[0]
