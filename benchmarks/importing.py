"""`irma import` and the other commands, each timed from start to exit with the model cached."""

import argparse
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path

import PIL.Image

from benchmarks.measuring import median_ms, new_site, timed_command
from retrieval.descriptors.model_store import ensure_model
from testbed.shared_data import DATA

IRMA = DATA / "irma"


def irma_with_codes() -> None:
    for workers in (1, 2):
        with new_site() as site:
            site.environment["IRMA_WORKERS"] = str(workers)
            taken, memory = timed_command(site, "import", IRMA / "images", "--codes", IRMA / "codes.csv")
            count = int(site.python("print(Image.objects.references().count())"))
            print(f"irma with codes, {workers} worker(s): {count} images, {count / taken:.1f}/s, {memory:.0f} MiB")
            if workers == 2:
                one = next((DATA / "unifesp/images").iterdir())
                print(f"irma --help: {median_ms(lambda: site.run('--help'), 5):.0f} ms")
                print(f"irma suggest, one file, from cold: {median_ms(lambda: site.run('suggest', one), 3):.0f} ms")  # noqa: B023
                taken, _ = timed_command(site, "suggest", DATA / "unifesp/unfamiliar")
                print(f"irma suggest, a folder of 68: {taken:.1f} s")
                print(f"irma evaluate: {timed_command(site, 'evaluate')[0]:.1f} s")


def growth(sizes: list[int]) -> None:
    """Each file is a real radiograph with another crop."""
    originals = sorted((IRMA / "images").iterdir())
    for size in sizes:
        with new_site() as site:
            (folder := site.folder / "in").mkdir()
            for number in range(size):
                with PIL.Image.open(originals[number % len(originals)]) as picture:
                    cropped = picture.convert("L").crop((0, number // len(originals), *picture.size))
                    cropped.save(folder / f"{number}.jpg", quality=90)
            taken, memory = timed_command(site, "import", folder)
            print(f"{size:,} files: {taken:.1f} s, {1000 * taken / size:.1f} ms a file, {memory:.0f} MiB")


def installed_size() -> None:
    lines = (Path(__file__).parents[1] / "requirements.lock").read_text().splitlines()
    total = 0
    for name in {line.split("==")[0] for line in lines}:
        try:
            paths = [Path(str(file.locate())) for file in files(name) or []]
        except PackageNotFoundError:  # Locked for another platform.
            continue
        total += sum(path.stat().st_size for path in paths if path.is_file())
    print(f"Libraries: {total / 2**20:.0f} MiB; the model: {ensure_model().stat().st_size / 2**20:.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--growth", type=int, nargs="*", default=[1000, 10_000], metavar="FILES")
    sizes = parser.parse_args().growth
    installed_size()
    irma_with_codes()
    growth(sizes)
