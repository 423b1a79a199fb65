from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from coding.management.base import IrmaCommand
from coding.operations.backing_up import back_up


class Command(IrmaCommand):
    help = "Copy everything stored to a new folder. The site may be running. Guard the copy as you do the site."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="DIR", help="new, empty, or left by an interrupted backup")
        parser.add_argument("--json", action="store_true", help="print what the backup holds as JSON")

    def handle(self, *, folder: Path, **options: Any) -> None:
        label = back_up(folder, self.progress)
        if options["json"]:
            self.print_json(label)
        else:
            self.stdout.write(
                f"Backed up {sum(label['rows'].values()):,} rows and {label['files']:,} files to {folder}."
            )
        if label["damage"]:
            self.say(
                "\n".join([*label["damage"], "The backup is complete, but the site is damaged. Keep older backups."])
            )
            raise SystemExit(1)
