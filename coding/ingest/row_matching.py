"""Which image each row of a code file means. docs/code-files.md has the rules."""

import itertools
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from django.db.models import F

from coding.ingest.code_files import CodeRow
from coding.models import Batch, ErasedNamesake, Source, Status
from coding.privacy.named_files import (
    NamedFile,
    is_folder_for_lists,
    is_sent_again,
    named_files,
    stored_files,
    whole_name,
)
from coding.text.name_matching import Folders, Namesakes, best_matches, file_name_of, folders_of, name_key

KEYS_AT_ONCE = 400
MANY = 20
"""A name that more files than this have is looked up once for all the code files of a batch."""


@dataclass(frozen=True)
class Miss:
    """Why a row reaches no image."""

    status: str
    reason: str


@dataclass(frozen=True)
class _Home:
    """Where a code file lies."""

    folder: Folders = ()
    roots: frozenset[Folders] = frozenset()
    """The folders whose files its rows mean, as those files spell them. Empty if they may mean any file."""
    on_disk: Path | None = None
    """Its folder on this machine, if the command gave it for stored images."""


class Matcher:
    """Rows mean the batch's own files; in a batch without files, any stored file."""

    def __init__(self, batch: Batch, code_files: Sequence[Source]) -> None:
        own = batch.sources.filter(kind=Source.Kind.FILE)
        self._has_own_files = any(named_files(own))
        self._sources = own if self._has_own_files else stored_files()
        # Adding 0 keeps SQLite on the index of names. Otherwise it reads the whole batch for every few names.
        by_name = Source.objects.alias(owner=F("batch") + 0).filter(owner=batch.pk, kind=Source.Kind.FILE)
        self._by_name = by_name if self._has_own_files else self._sources
        self._code_folders = {_folders(_path_of(source)) for source in code_files}
        self._common_names: dict[str, _SameName] = {}

    def match(
        self, code_file: Source, rows: Sequence[CodeRow], has_own_folder: bool
    ) -> Iterator[tuple[CodeRow, int | Miss]]:
        """Each row, with the id of its image or the reason why it has none."""
        home = self._home_of(code_file) if has_own_folder else _Home()
        rows_of: dict[str, list[CodeRow]] = defaultdict(list)
        for row in rows:
            rows_of[name_key(row.name)].append(row)
        remaining = iter(rows_of)
        while keys := list(itertools.islice(remaining, KEYS_AT_ONCE)):
            for key, files in self._files_named(keys).items():
                for row in rows_of[key]:
                    yield row, files.image_meant(row.name, home)

    def _files_named(self, keys: list[str]) -> dict[str, "_SameName"]:
        found: dict[str, list[NamedFile]] = {key: [] for key in keys if key not in self._common_names}
        for file in named_files(self._by_name.filter(name_key__in=found)):
            found[file.name_key].append(file)
        erased = ErasedNamesake.objects.in_bulk(found)
        new = {key: _SameName(files, erased.get(key)) for key, files in found.items()}
        self._common_names.update((key, new[key]) for key, files in found.items() if len(files) > MANY)
        return {key: new.get(key) or self._common_names[key] for key in keys}

    def _home_of(self, code_file: Source) -> _Home:
        path = _path_of(code_file)
        folder = _folders(path)
        if not folder:
            return _Home()
        if self._has_own_files:
            above = (folder[:depth] for depth in range(len(folder), 0, -1))
            nearest = next((f for f in above if f in self._folders_with_files[f[-1]]), ())
            # A code file in labels/, beside images/, belongs to the folder above both.
            root = nearest if any(map(is_folder_for_lists, folder[len(nearest) :])) else folder
            return _Home(folder, frozenset([root] if root else []))
        # Earlier batches may have had more or fewer of the leading folders.
        same_name = self._folders_with_files.get(folder[-1], ())
        roots = frozenset(f for f in same_name if _shared(f[::-1], folder[::-1]) == min(len(f), len(folder)))
        return _Home(folder, roots, Path(path).parent if code_file.path and not code_file.locator else None)

    @cached_property
    def _folders_with_files(self) -> dict[str, set[Folders]]:
        """Those that a code file may belong to, by their last name."""
        found: dict[str, set[Folders]] = {name: set() for folder in self._code_folders for name in folder}
        for file in named_files(self._sources):
            folders = _folders(file.path)
            for depth, name in enumerate(folders, 1):
                if name in found:
                    found[name].add(folders[:depth])
        return found


class _Choice:
    """Files of one name, of which a row may mean any."""

    def __init__(self, files: list[NamedFile]) -> None:
        self._files = files
        self._namesakes = Namesakes([file.path for file in files])
        self._answers: dict[tuple[str, int, int], list[NamedFile]] = {}

    def best(self, name: str) -> list[NamedFile]:
        """Spelling decides between the files of one batch. Between batches it is chance, so only folders count."""
        places = self._namesakes.closest(name)
        if len(places) <= 1:
            return [self._files[place] for place in places]
        # Rows that differ only in folders which these many files lack get one answer.
        depth = len(folders_of(self._files[places[0]].path))
        same_rows = name if len(places) <= MANY or len(folders_of(name)) <= depth else file_name_of(name)
        question = (same_rows, places[0], len(places))
        if question not in self._answers:
            batches: dict[int, list[NamedFile]] = defaultdict(list)
            for place in places:
                batches[self._files[place].batch_id].append(self._files[place])
            self._answers[question] = [
                files[place] for files in batches.values() for place in best_matches(name, [f.path for f in files])
            ]
        return self._answers[question]


class _SameName:
    """All the files with one `name_key`."""

    def __init__(self, files: list[NamedFile], erased: ErasedNamesake | None) -> None:
        latest = {file.path: file for file in sorted(files) if file.image_id}
        self._files = [f for f in files if f.image_id or not is_sent_again(f, latest.get(f.path, f))]
        self._erased = erased
        self._choices: dict[tuple[str, frozenset[Folders]], _Choice] = {}
        self._verdicts: dict[int, tuple[list[NamedFile], int | Miss]] = {}

    def image_meant(self, name: str, home: _Home) -> int | Miss:
        if not self._files:
            return Miss(Status.SKIPPED, "no file has this name")
        if home.folder and (beside := self._beside(name, home)):
            return self._verdict(beside)
        if home.roots and (inside := self._choice("below", home.roots).best(name)):
            return self._unless_erased(name, inside)
        if home.on_disk and (file := _file_at(home.on_disk, name)):
            name = file  # The row means that file, which may have been uploaded with only some of its folders.
        best = self._choice("below", frozenset([()])).best(name)
        if not best:
            return Miss(Status.SKIPPED, "a file has this name, but in another folder or with another extension")
        may_succeed = len(best) <= MANY or isinstance(self._verdict(best), int)
        if may_succeed and not (best := [file for file in best if _may_reach(name, home, file)]):
            reason = "the code file's own folder has no file of this name; for a file elsewhere, give its folder"
            return Miss(Status.SKIPPED, reason)
        return self._unless_erased(name, best)

    def _unless_erased(self, name: str, best: list[NamedFile]) -> int | Miss:
        verdict = self._verdict(best)
        if isinstance(verdict, int) and self._may_mean_an_erased_file(name, best):
            reason = "it may mean a file that was erased; give its folder, or send the image with the code file"
            return Miss(Status.FAILED, reason)
        return verdict

    def _beside(self, name: str, home: _Home) -> list[NamedFile]:
        """The files at the row's path, read from the code file's folder."""
        ups = posixpath.normpath(name.replace("\\", "/")).split("/").count("..")
        starts = {home.folder} | {root for root in home.roots if root[-1] == home.folder[-1]}
        folders = frozenset(start[: max(0, len(start) - ups)] + folders_of(name) for start in starts)
        return self._choice("in", folders).best(file_name_of(name))

    def _choice(self, where: str, folders: frozenset[Folders]) -> _Choice:
        if (where, folders) not in self._choices:
            files = [file for folder in folders for file in self._by_folder.get((where, folder), [])]
            self._choices[where, folders] = _Choice(files)
        return self._choices[where, folders]

    @cached_property
    def _by_folder(self) -> dict[tuple[str, Folders], list[NamedFile]]:
        index = defaultdict(list)
        for file in self._files:
            folders = _folders(file.path)
            index["in", folders].append(file)
            for depth in range(len(folders) + 1):
                index["below", folders[:depth]].append(file)
        return index

    def _verdict(self, best: list[NamedFile]) -> int | Miss:
        if len(best) <= MANY:
            return _only_image(best)
        if id(best) not in self._verdicts:  # `_Choice` answers like rows with the same list.
            self._verdicts[id(best)] = best, _only_image(best)
        return self._verdicts[id(best)][1]

    def _may_mean_an_erased_file(self, name: str, best: list[NamedFile]) -> bool:
        erased, given = self._erased, len(folders_of(name))
        return erased is not None and all(
            file.id <= erased.last_source and min(given, len(folders_of(file.path))) <= erased.shared_folders
            for file in best
        )


def _only_image(best: list[NamedFile]) -> int | Miss:
    if any(file.status == Status.WAITING for file in best):
        return Miss(Status.FAILED, "its file is still being imported; send the code file again afterwards")
    images = sorted({file.image_id for file in best if file.image_id})
    if not images:
        return Miss(Status.SKIPPED, "its file was not imported")
    failed, skipped = (sum(file.status == status for file in best) for status in (Status.FAILED, Status.SKIPPED))
    if (count := len(images) + failed + skipped) == 1:
        return images[0]
    # Other files' names stay out: this row would outlive their erasure.
    which = [f"image {image_id}" for image_id in images[:5]]
    which += [f"{failed} that failed"] * bool(failed) + [f"{skipped} skipped"] * bool(skipped)
    return Miss(Status.FAILED, f"matches {count} files ({', '.join(which)}); give its folder or extension")


def _may_reach(name: str, home: _Home, file: NamedFile) -> bool:
    """A row reaches a file outside its code file's folder only by naming the folder where their paths part."""
    folders = _folders(file.path)
    # Where an upload lay on disk is not known, so it is neither inside nor outside a folder on disk.
    roots = [root for root in home.roots if (root[0] == "/") == (folders[:1] == ("/",))]
    return not roots or any(len(folders_of(name)) >= max(1, len(folders) - _shared(root, folders)) for root in roots)


def _file_at(folder: Path, name: str) -> str | None:
    path = posixpath.normpath(posixpath.join(folder, name.replace("\\", "/")))
    return path if posixpath.isfile(path) else None


def _path_of(source: Source) -> str:
    return whole_name(source.name, source.path, bool(source.locator))


def _folders(path: str) -> Folders:
    """A path on disk starts with the folder `/`, which tells it from an upload's."""
    return ("/",) * path.startswith("/") + folders_of(path)


def _shared(one: Folders, other: Folders) -> int:
    return len(posixpath.commonprefix([one, other]))
