"""kill -9 at random moments, while uploads, codes and an import go on; then prove that nothing was lost or doubled."""

import argparse
import random
from collections import Counter

from benchmarks.measuring import new_site
from testbed.workload import Workload

VICTIMS = ("importer", "worker", "web process", "server")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--scaled", action="store_true", help="on PostgreSQL, Redis and Celery")
    options = parser.parse_args()
    victims = random.Random(0).choices(VICTIMS, k=options.kills)
    with new_site(options.scaled) as site:
        with Workload(site.serve()) as work:
            work.kill_at_random(victims, seed=0)
            work.moves_on()
        images, decisions = work.check()
    print(f"Kills: {dict(Counter(work.killed))}")
    print(f"{images:,} images and {decisions:,} acknowledged decisions: none lost, none doubled")
