"""Full-size DICOM radiographs for the benchmarks that run beside Orthanc."""

import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from testbed import orthanc
from testbed.dicom_factory import make_dicom
from testbed.shared_data import DATA

SIDE = 2136
BITS = 12


def write_radiographs(folder: Path, count: int, first: int = 0) -> list[Path]:
    """Real radiographs, enlarged and given a detector's noise, without which they would pack far too well."""
    folder.mkdir(parents=True)
    sources, paths = sorted((DATA / "unifesp" / "images").iterdir()), []
    for number in range(first, first + count):
        picture = Image.open(sources[number % len(sources)]).convert("F").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        signal = 200 + 14 * np.asarray(picture).clip(0, 255)
        # Quantum noise grows with the root of the signal: here from 7 to 31 grey levels.
        noise = 0.5 * np.sqrt(signal) * np.random.default_rng(number).standard_normal(signal.shape, np.float32)
        pixels = (signal + noise).clip(0, 2**BITS - 1).astype(np.uint16)
        tags = {"PatientName": f"Benchmark^{number}", "PatientID": f"B{number}", "StudyDate": "20240105"}
        paths.append(folder / f"{number}.dcm")
        paths[-1].write_bytes(make_dicom(pixels, BitsStored=BITS, WindowCenter=2000, WindowWidth=3800, **tags))
    return paths


def leave_the_network(module: str) -> None:
    """Start this benchmark anew where Orthanc may run, unless it is there already."""
    if not orthanc.has_only_loopback():
        command = orthanc.with_only_loopback([sys.executable, "-m", module, *sys.argv[1:]])
        os.execv(command[0], command)
