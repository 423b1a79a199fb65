"""How much of a backlog people decide in a run of automatic coding, and how right the automatic codes really are.

A scripted reader who knows the true codes works through the REST API, one image at a time, from a site without
references. Every decision counts: teaching, checks, and the images that the run leaves to people.
"""

import argparse
import shutil
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from benchmarks.autocoding_sites import REAL, add_made, backlog
from benchmarks.measuring import memory_mib, new_site
from testbed.deployments import Api

POLL_SECONDS = 0.05
GIVE_UP_SECONDS = 900


@dataclass(frozen=True)
class Outcome:
    share_decided: float
    share_right: float | None


def read(reader: Api, run_id: int, truth: dict[int, str], pace: float) -> list[float]:
    """Code what the run asks for until it has no more. Returns the seconds that the reader waited for each image."""
    waits, asked = [], time.perf_counter()
    while time.perf_counter() - asked < GIVE_UP_SECONDS:
        answer = reader.post("queue/", json={"autocoding": run_id}).json()
        if answer["images"]:
            waits.append(time.perf_counter() - asked)
            image_id = answer["images"][0]["id"]
            time.sleep(pace)
            reader.put(f"images/{image_id}/code/", json={"code": truth[image_id]}).raise_for_status()
            asked = time.perf_counter()
        elif answer["autocoding"]["phase"] in ("done", "stopped"):
            return waits
        else:
            time.sleep(POLL_SECONDS)
    raise TimeoutError("The run gives no image, and does not end.")


def draw(name: str, options: argparse.Namespace) -> Outcome:
    data, truth = backlog(name, options.keep_in)
    with new_site() as site:
        shutil.copytree(data, site.data)
        people = site.add_users(reader="reader", reviewer="reviewer")
        if options.references:
            add_made(site, options.references, options.keep_in, coded=True)
        site.serve()
        started = time.perf_counter()
        run_id = people["reviewer"].post("autocoding/", json={"target": options.target}).json()["id"]
        waits = read(people["reader"], run_id, truth, options.pace)
        seconds, memory = time.perf_counter() - started, memory_mib(site.server.pid)
        run = people["reviewer"].get(f"autocoding/{run_id}/").json()
        right = [i["predicted_code"] == truth[i["id"]] for i in people["reader"].every("images/?state=automatic")]
        site.server.terminate()  # So that its worker has stopped writing before the folder is removed.
        site.server.wait()
    assert len(right) == len(truth) - len(waits)
    outcome = Outcome(len(waits) / len(truth), statistics.mean(right) if right else None)
    checks = ", ".join(f"{check['right']}/{check['sample']} {check['outcome']}" for check in run["checks"])
    print(
        f"  {name}: people decided {len(waits):,} of {len(truth):,} ({outcome.share_decided:.1%}), "
        f"{len(waits) - run['decided']} of them after the run; {sum(right):,} of {len(right):,} automatic codes right; "
        f"checks: {checks or 'none'}; wait for an image, 95th percentile {1000 * np.quantile(waits, 0.95):.0f} ms, "
        f"longest {max(waits):.1f} s; {seconds:.0f} s in all; {memory:.0f} MiB at the end",
        flush=True,
    )
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backlogs", nargs="*", default=[*REAL, "made-30000"], help=f"{', '.join(REAL)} or made-COUNT")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--target", type=float, default=0.95)
    parser.add_argument("--references", type=int, default=0, help="begin with this many made references")
    parser.add_argument("--pace", type=float, default=0, help="seconds that the reader looks at each image")
    parser.add_argument("--keep-in", type=Path, default=user_cache_path("irma-coder") / "autocoding-backlogs")
    options = parser.parse_args()
    for name in options.backlogs:
        outcomes = [draw(name, options) for _ in range(options.draws)]
        decided = [outcome.share_decided for outcome in outcomes]
        right = [outcome.share_right for outcome in outcomes if outcome.share_right is not None] or [float("nan")]
        print(
            f"{name}: people decide {statistics.median(decided):.1%} ({min(decided):.1%} to {max(decided):.1%}); "
            f"automatic codes right {statistics.median(right):.1%} (at least {min(right):.1%})",
            flush=True,
        )


if __name__ == "__main__":
    main()
