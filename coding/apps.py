from importlib import import_module
from pathlib import Path

from django.apps import AppConfig


class CodingConfig(AppConfig):
    name = "coding"

    def ready(self) -> None:
        """Let each package register its kinds of job and its export formats."""
        for file in sorted(Path(self.path).glob("*/registrations.py")):
            import_module(f"coding.{file.parent.name}.registrations")
