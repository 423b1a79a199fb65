"""The embedded deployment's figures of importing and searching, in one run."""

import subprocess
import sys

if __name__ == "__main__":
    # Each in its own process: one leaves the network, and one sets Django up for its own site.
    for name in ("import_beside_orthanc", "importing", "scale"):
        print(f"\n== {name}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
