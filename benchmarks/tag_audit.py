"""The tag audit's precision and recall, on DICOM files built from unifesp with a tenth of the body parts wrong.

The references are unifesp's coded images. The audit leaves each file's own patient out of them.
"""

import argparse
import csv
import random
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from retrieval.scheme.standard_terms import disagreements, terms_for
from testbed.deployments import Deployment
from testbed.dicom_factory import make_dicom
from testbed.shared_data import DATA

UNIFESP = DATA / "unifesp"
WRONG_SHARE = 0.1
CONFIDENCES = (0.5, 0.7, 0.85, 0.9, 0.95)


def write_files(folder: Path, rows: list[dict[str, str]], seed: int) -> dict[str, bool]:
    """The files with a wrong tag, and for each whether the table of terms tolerates it, as with WRIST on a hand.

    A wrong tag is any other body part of the set, drawn evenly.
    """
    folder.mkdir()
    chance = random.Random(seed)
    part_of = {row["code"]: terms_for(row["code"])["body_part_examined"] for row in rows}
    to_spoil, wrong = set(chance.sample(range(len(rows)), round(WRONG_SHARE * len(rows)))), {}
    for number, row in enumerate(rows):
        path, part = folder / f"{number}.dcm", part_of[row["code"]]
        if number in to_spoil:
            part = chance.choice(sorted(set(part_of.values()) - {part}))
            wrong[str(path)] = not disagreements({"BodyPartExamined": part}, row["code"])
        pixels = np.asarray(Image.open(UNIFESP / "images" / row["file"]).convert("L"))
        device = {"Manufacturer": "Benchmark", "StationName": f"ROOM{number % 3 + 1}", "ProtocolName": part.title()}
        path.write_bytes(make_dicom(pixels, PatientID=row["patient"], BodyPartExamined=part, **device))
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3, help="of the wrong tags; the figures are over all")
    parser.add_argument("--html", type=Path, help="keep the last audit's page here")
    options = parser.parse_args()
    rows = list(csv.DictReader((UNIFESP / "codes.csv").read_text().splitlines()))
    wrong: dict[str, bool] = {}
    doubted: dict[str, float] = {}
    unfamiliar = 0
    with tempfile.TemporaryDirectory() as scratch, closing(Deployment(Path(scratch, "site"))) as site:
        site.run("import", *(UNIFESP / "images" / row["file"] for row in rows), "--codes", UNIFESP / "codes.csv")
        # Only if both spell a patient alike can the audit leave that patient out.
        patients = sorted({row["patient"] for row in rows})
        assert (
            site.python(
                "from coding.site.pseudonyms import patient_pseudonym; site = Site.current()\n"
                f"expected = {{patient_pseudonym(site, patient) for patient in {patients}}}\n"
                "print(set(Image.objects.values_list('patient', flat=True)) == expected)"
            )
            == "True"
        )
        for seed in range(options.draws):
            wrong |= write_files(folder := Path(scratch, f"draw-{seed}"), rows, seed)
            page = ["--html", options.html] if options.html else []
            audit = site.json("audit", folder, "--confidence", min(CONFIDENCES), *page)
            doubted |= {row["file"]: row["confidence"] for row in audit["disagreements"]}
            unfamiliar += audit["unfamiliar"]
    print(f"{options.draws} x {len(rows)} files, of which {unfamiliar} were unfamiliar")
    print(f"{len(wrong)} wrong tags, of which {sum(wrong.values())} name a neighbouring part and cannot be found\n")
    print("| Confidence | Reported | Rightly | Precision | Recall |\n|---|---|---|---|---|")
    for least in CONFIDENCES:
        found = {file for file, confidence in doubted.items() if confidence >= least}
        right = len(found & set(wrong))
        print(f"| {least} | {len(found)} | {right} | {right / max(len(found), 1):.1%} | {right / len(wrong):.1%} |")


if __name__ == "__main__":
    main()
