"""Real radiographs lie beside the repository, never in it."""

from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
