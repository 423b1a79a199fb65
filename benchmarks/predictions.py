"""Refresh the stored predictions of a made backlog: all of them, and after one new reference.

The vectors are drawn in overlapping clusters, one for each code, so this needs no radiographs and no model.
"""

import argparse
import resource
import time
from collections.abc import Callable

import numpy as np

from benchmarks.measuring import enter, new_site
from retrieval.descriptors.default import LENGTH

BODY_PARTS = ("310", "320", "411", "413", "414", "500", "700", "800", "942", "943")
CODES = [f"112{kind}-{view}-{part}-700" for kind in "13" for view in ("110", "120", "200") for part in BODY_PARTS]
HEADER = {"Modality": "CR", "ViewPosition": "AP"}
COMPARED = 50


def drawn(count: int, seed: int) -> tuple[np.ndarray, list[str]]:
    """Each vector is its code's centre, some of 40 directions that all codes share, and noise."""
    directions = np.random.default_rng(0).standard_normal((len(CODES) + 40, LENGTH), np.float32)
    chance = np.random.default_rng(seed)
    kinds = chance.integers(0, len(CODES), count)
    vectors = directions[kinds] + chance.standard_normal((count, LENGTH), np.float32) / 2
    vectors += chance.standard_normal((count, 40), np.float32) @ directions[len(CODES) :] / 4
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16), [CODES[k] for k in kinds]


def report(title: str, work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"{title}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU", flush=True)


def measure(waiting: int, references: int) -> None:
    from benchmarks.made_collection import add_images
    from coding.jobs.running import run_next
    from coding.ledger.decisions import Choice, decide
    from coding.models import Batch, Image, Job, Role, State, User
    from coding.search import predictions
    from coding.search.results import Query, similar_to_image

    reader = User.objects.create(username="reader", role=Role.READER)
    Image.objects.create(batch=Batch.objects.create(origin=Batch.Origin.COMMAND), state=State.ERASED)
    add_images(*drawn(references, 1), coded=True)
    for start in range(0, waiting, 2000):
        add_images(*drawn(min(2000, waiting - start), 2 + start), coded=False)
    uncoded = Image.objects.filter(state=State.UNCODED)
    uncoded.update(prediction_round=0, header=HEADER)
    writes, store = [], predictions._store

    def timed_store(*arguments: object) -> None:
        started = time.perf_counter()
        store(*arguments)
        writes.append(time.perf_counter() - started)

    def refresh() -> None:
        predictions.schedule()
        while run_next(Job.objects.filter(kind="predict", state="waiting", error="")):
            pass
        assert not Job.objects.filter(kind="predict").exists()

    predictions._store = timed_store
    report("Calibrating", predictions.calibrate)
    report(f"All {waiting:,} predictions, from {references:,} references", refresh)
    decide(reader, [Choice(uncoded.earliest("id").pk, "1121-120-942-700")])
    report("After one new reference", refresh)
    print(f"Longest write transaction: {1000 * max(writes):.0f} ms")
    print(f"Most memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")
    pairs = [(image, similar_to_image(image, Query())["suggestions"][0]) for image in uncoded.order_by("?")[:COMPARED]]
    same = sum(image.predicted_code == best["code"] for image, best in pairs)
    gap = max(abs(image.confidence - best["confidence"]) for image, best in pairs)
    print(f"A search gives the stored code for {same} of {len(pairs)} images; confidences differ by {gap:.5f} at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waiting", type=int, default=30_000)
    parser.add_argument("--references", type=int, default=3000)
    parser.add_argument("--scaled", action="store_true", help="use PostgreSQL")
    arguments = parser.parse_args()
    from threadpoolctl import threadpool_limits

    with new_site(arguments.scaled) as site, threadpool_limits(1):  # As in the product.
        enter(site)
        measure(arguments.waiting, arguments.references)


if __name__ == "__main__":
    main()
