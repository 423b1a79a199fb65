"""The backlogs of the autocoding benchmark. Each is imported once, uncoded, and kept as a data folder to copy."""

import csv
import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np

from retrieval.descriptors.base import Features
from retrieval.descriptors.default import DESCRIPTOR
from testbed.deployments import Deployment
from testbed.labelled_sets import LabelledSet, features_of
from testbed.shared_data import DATA

REAL = ("fracatlas", "unifesp", "irma")
NOISE = 0.3
"""The length of the noise that is added to a made vector of length 1."""
_SKIP_SCREENING = "Image.objects.update(screened=True); Job.objects.filter(kind='screen').delete()"


def backlog(name: str, kept_in: Path) -> tuple[Path, dict[int, str]]:
    """A site's data folder, and the true code of each image by id. `name` is a dataset's, or `made-COUNT`."""
    folder = kept_in / name
    if not (folder / "truth.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        with closing(Deployment(folder)) as site:
            truth = _import(site, name) if name in REAL else _make(site, int(name.removeprefix("made-")), kept_in)
        (folder / "truth.json").write_text(json.dumps(truth))
    return folder / "data", {int(pk): code for pk, code in json.loads((folder / "truth.json").read_text()).items()}


def _import(site: Deployment, name: str) -> dict[str, str]:
    codes = {row["file"]: row["code"] for row in csv.DictReader((DATA / name / "codes.csv").read_text().splitlines())}
    site.run("import", *(DATA / name / "images" / file for file in codes))
    names = "dict(Source.objects.filter(status='imported').values_list('image', 'name'))"
    files = json.loads(site.python(f"{_SKIP_SCREENING}\nimport json; print(json.dumps({names}))"))
    return {image_id: codes[Path(file).name] for image_id, file in files.items()}


def _make(site: Deployment, count: int, kept_in: Path) -> dict[str, str]:
    site.add_users()
    return add_made(site, count, kept_in, coded=False)


def add_made(site: Deployment, count: int, kept_in: Path, *, coded: bool) -> dict[str, str]:
    call = f"insert_made({count}, Path({str(kept_in)!r}), {coded})"
    return json.loads(site.python(f"from benchmarks.autocoding_sites import *; print(json.dumps({call}))"))


def insert_made(count: int, kept_in: Path, coded: bool) -> dict[int, str]:
    """Runs inside the site. The made images have vectors but no pictures."""
    from benchmarks.made_collection import add_images
    from coding.ledger import stored_predictions
    from coding.models import Batch, Image, State

    if not Image.objects.exists():
        Image.objects.create(batch=Batch.objects.create(origin=Batch.Origin.COMMAND), state=State.ERASED)
    sets = [LabelledSet(f"{name}/codes.csv", f"{name}/images", "code") for name in REAL]
    real = np.concatenate([features_of(each, DESCRIPTOR, kept_in) for each in sets]).astype(np.float32)
    real_codes = np.array([row["code"] for each in sets for row in each.rows()])
    chance, truth = np.random.default_rng(coded), {}
    for start in range(0, count, 5000):
        vectors, codes = _blends(real, real_codes, min(5000, count - start), chance)
        truth |= dict(zip(add_images(vectors, codes, coded=coded), codes, strict=True))
    stored_predictions.discard(Image.objects.filter(state=State.UNCODED))
    return truth


def _blends(real: Features, codes: np.ndarray, count: int, chance: np.random.Generator) -> tuple[Features, list[str]]:
    """Each is a real radiograph's vector, blended with up to half of another of its code, plus noise."""
    alike = {code: np.flatnonzero(codes == code) for code in set(codes)}
    first = chance.integers(0, len(real), count)
    second = [chance.choice(alike[code]) for code in codes[first]]
    share = chance.uniform(0, 0.5, (count, 1)).astype(np.float32)
    blend = (1 - share) * real[first] + share * real[second]
    blend += NOISE / np.sqrt(real.shape[1]) * chance.standard_normal(blend.shape, np.float32)
    return (blend / np.linalg.norm(blend, axis=1, keepdims=True)).astype(np.float16), codes[first].tolist()
