"""Whether an image gets the same vector on other CPUs: `python -m benchmarks.cpus [--images N] [CPU...]`.

Needs an x86-64 machine with `qemu-x86_64` (Debian's qemu-user). Each emulated CPU builds the model's graph and
describes the same drawn DICOM files. Exits 1 if a CPU with AVX2 differs from this machine in any bit.
"""

import argparse
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from coding.imaging.prepare import prepare
from retrieval.descriptors.default import describe
from retrieval.descriptors.drawn_bones import drawn_bones
from retrieval.descriptors.model_graph import build_graph
from retrieval.descriptors.model_store import GRAPH_FILE, checked_weights
from testbed.dicom_factory import make_dicom

HAS_AVX2 = {"Haswell": True, "SandyBridge": False}


def write_vectors(folder: Path) -> None:
    """Runs on the CPU under test. It writes the vectors of the folder's DICOM files to standard output."""
    with tempfile.TemporaryDirectory() as model_folder:
        (Path(model_folder) / GRAPH_FILE).write_bytes(build_graph(checked_weights()))
        os.environ["IRMA_MODEL_DIR"] = model_folder
        pickle.dump([describe(prepare(file, None).picture) for file in sorted(folder.iterdir())], sys.stdout.buffer)


def vectors_on(cpu: str | None, folder: Path) -> np.ndarray:
    """(images, length), computed on an emulated CPU or, for None, on this machine."""
    emulator = ["qemu-x86_64", "-cpu", cpu] if cpu else []
    command = [*emulator, sys.executable, "-m", "benchmarks.cpus", "--describe", str(folder)]
    # Where this variable is set, OpenBLAS would use the same kernels on every CPU.
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"Describing on {cpu or 'this machine'} failed: {done.stderr.decode()[-1000:]}")
    return np.array(pickle.loads(done.stdout), np.float64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cpus", nargs="*", metavar="CPU", default=list(HAS_AVX2), help="a name from `qemu -cpu help`")
    parser.add_argument("--images", type=int, default=3)
    parser.add_argument("--describe", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.describe:
        return write_vectors(options.describe)
    if not shutil.which("qemu-x86_64"):
        parser.error("qemu-x86_64 is not installed. On Debian, install qemu-user.")
    differs = False
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(options.images):
            pixels = np.kron(drawn_bones(1000 + number), np.full((5, 5), 16, np.uint16))
            (folder / f"{number}.dcm").write_bytes(make_dicom(pixels))
        here = vectors_on(None, folder)
        for cpu in options.cpus:
            distances = np.linalg.norm(vectors_on(cpu, folder) - here, axis=1)
            same = f"{np.sum(distances == 0)} of {len(here)} vectors are identical"
            print(f"{cpu}: {same}; the largest distance is {distances.max():.3f}", flush=True)
            differs |= HAS_AVX2.get(cpu, False) and distances.any()
    sys.exit(int(differs))


if __name__ == "__main__":
    main()
