"""The values that an audit proposes for empty and wrong tags, and the folder of corrected copies."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from pydicom import Dataset

from coding.errors import Refused
from coding.imaging import tag_repair
from coding.imaging.dicom_header import text
from coding.imaging.tag_repair import BODY_PART, VIEW
from coding.storage.scratch import scratch_file
from retrieval.advice import Suggestion


@dataclass(frozen=True)
class Proposal:
    tag: str
    tag_says: str
    proposed: str
    confidence: float
    code: str
    source: str
    """Where the code comes from: "confirmed" or "pixels"."""
    needs_person: bool
    """Set if the value conflicts with the file's side. It is then not written."""


def proposals_for(
    header: Dataset, confirmed: str, suggestions: Sequence[Suggestion], doubted: Collection[str], least: float
) -> list[Proposal]:
    """Propose values from the confirmed code, or else from the suggestions for tags that are empty or doubted."""
    codes = [(confirmed, 1.0)] if confirmed else [(each.code, each.confidence) for each in suggestions]
    found = []
    for tag in (BODY_PART, VIEW):
        code, confidence = tag_repair.likeliest(tag, codes)
        is_open = confirmed or tag in doubted or not text(header, tag)
        if is_open and confidence >= least and tag_repair.needs_repair(header, tag, code):
            needs_person = tag == BODY_PART and tag_repair.conflicts_with_side(header, code)
            values = text(header, tag)[:128], tag_repair.value_for(tag, code)
            source = "confirmed" if confirmed else "pixels"
            found.append(Proposal(tag, *values, round(confidence, 4), code, source, needs_person))
    return found


def prepare_folder(folder: Path, audited: Sequence[Path]) -> None:
    """Make the folder for the copies. It must be empty, so that no original can be overwritten."""
    if any(folder.resolve().is_relative_to(path.resolve()) for path in audited):
        raise Refused(f"{folder} is inside a folder that is being audited. Give a folder elsewhere.")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise Refused(f"{folder} is not empty. Give a new folder for the corrected copies.")
    except OSError as error:
        raise Refused(f"{folder} cannot be used for the corrected copies: {error.strerror}.") from None


def write_copy(source: Path, folder: Path, name: str, proposals: Sequence[Proposal]) -> Path | None:
    """Write the corrected copy as `name` under `folder`, with a number if that is taken. None if nothing changes."""
    with scratch_file() as repaired:
        if not tag_repair.write_repaired(source, repaired, {each.tag: each.code for each in proposals}):
            return None
        steps = [step for step in PurePosixPath(name).parts if step.strip("./")]  # An archive's names may point up.
        wanted = folder.joinpath(*steps)
        wanted.parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            target = wanted if number == 1 else wanted.with_stem(f"{wanted.stem} ({number})")
            try:
                target.touch(0o600, exist_ok=False)
                break
            except FileExistsError:
                continue
        try:
            shutil.copyfile(repaired, target)
        except BaseException:
            target.unlink()
            raise
    return target
