"""DINOv2-small in plain float64 NumPy, straight from the published weights. It shares no code with the product."""

import numpy as np
from scipy.special import erf, softmax

IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def plain_tokens(weights, grey):
    """From (224, 224) greys of 0 to 255 to the normalised tokens of layers 8 and 12, (2, 257, 384)."""

    def linear(x, name):
        matrix = weights[f"{name}.weight"]
        return x @ matrix.reshape(len(matrix), -1).T + weights[f"{name}.bias"]

    def layer_norm(x, name):
        standardised = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return standardised * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attention(x, name):
        q, k, v = (np.hsplit(linear(x, f"{name}.attention.{part}"), 6) for part in ("query", "key", "value"))
        heads = [softmax(q[head] @ k[head].T / np.sqrt(64), axis=1) @ v[head] for head in range(6)]
        return linear(np.hstack(heads), f"{name}.output.dense")

    def mlp(x, name):
        hidden = linear(x, f"{name}.fc1")
        return linear(hidden * (1 + erf(hidden / np.sqrt(2))) / 2, f"{name}.fc2")

    rgb = (grey.astype(np.float64) / 255 - IMAGENET_MEAN[:, None, None]) / IMAGENET_STD[:, None, None]
    patches = [rgb[:, y : y + 14, x : x + 14].ravel() for y in range(0, 224, 14) for x in range(0, 224, 14)]
    x = np.vstack([weights["embeddings.cls_token"][0], linear(patches, "embeddings.patch_embeddings.projection")])
    positions, resize = weights["embeddings.position_embeddings"][0], antialiased_bicubic(37, 16)
    x += np.vstack([positions[0], np.kron(resize, resize) @ positions[1:]])
    outputs = []
    for name in (f"encoder.layer.{number}" for number in range(12)):
        x = x + attention(layer_norm(x, f"{name}.norm1"), f"{name}.attention") * weights[f"{name}.layer_scale1.lambda1"]
        x = x + mlp(layer_norm(x, f"{name}.norm2"), f"{name}.mlp") * weights[f"{name}.layer_scale2.lambda1"]
        outputs.append(layer_norm(x, "layernorm"))
    return np.array([outputs[7], outputs[11]])


def antialiased_bicubic(old, new):
    """The (new, old) matrix that reduces one axis with Keys's cubic kernel."""
    t = np.abs((np.arange(old) + 0.5) * new / old - (np.arange(new)[:, None] + 0.5))
    kernel = np.select([t < 1, t < 2], [1.5 * t**3 - 2.5 * t**2 + 1, -0.5 * t**3 + 2.5 * t**2 - 4 * t + 2])
    return kernel / kernel.sum(1, keepdims=True)
