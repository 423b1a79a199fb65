from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from coding.exports.export import ExportRequest
from coding.exports.saving import save_export, summary_lines
from coding.exports.withdrawn_images import every_withdrawal, withdrawn_rows
from coding.management.base import IrmaCommand
from coding.models import Release
from coding.releases.cards import LONGEST, card_as_text
from coding.releases.catalogue import release_named, releases
from coding.releases.comparing import CHANGES, differences
from coding.releases.cutting import STOP_IF_FLAGGED, flagged_references, unscreened_references, withheld_in_words
from coding.releases.jobs import start_cut
from coding.releases.outcomes import outcome_in_words
from coding.text.wording import counted

ACTIONS = {
    "cut": ("freeze the references under a name", "name"),
    "list": ("list the releases",),
    "show": ("print a release's data card and its withdrawn images", "name"),
    "compare": ("list what was added, removed and recoded", "old", "new"),
    "export": ("write a release as one archive, for another site", "name", "file"),
    "import": ("import another site's release", "file"),
}


class Command(IrmaCommand):
    help = "Cut, list, compare, export and import releases: named, frozen sets of references."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        for name, (purpose, *arguments) in ACTIONS.items():
            action = actions.add_parser(name, help=purpose, description=purpose)
            for argument in arguments:
                action.add_argument(argument, metavar=argument.upper(), type=Path if argument == "file" else str)
            action.add_argument("--json", action="store_true", help="print JSON")
        for field in ("description", "licence", "citation"):
            actions.choices["cut"].add_argument(f"--{field}", default="", metavar="TEXT", help="for the data card")
        actions.choices["cut"].add_argument(
            "--stop-if-flagged", action="store_true", help="cut nothing if a reference may show a name"
        )

    def handle(self, *, action: str, **options: Any) -> None:
        self.as_json = options["json"]
        getattr(self, f"_{action}")(**options)

    def _print(self, value: object, text: str) -> None:
        if self.as_json:
            self.print_json(value)
        else:
            self.stdout.write(text)

    def _cut(self, **options: Any) -> None:
        job = start_cut(None, {field: options[field] for field in (*LONGEST, STOP_IF_FLAGGED)})
        waiting, flagged = unscreened_references().count(), flagged_references().count()
        if waiting:
            self.say(f"Screening {counted(waiting, 'reference')} for burned-in text first.")
        if (waiting or flagged) and not options[STOP_IF_FLAGGED]:
            self.say(
                f"The release will withhold flagged references ({flagged:,} so far). "
                "With --stop-if-flagged, a cut stops instead, so that they can be reviewed first."
            )
        outcome = self.run_and_wait(job, "Cutting the release")
        if outcome["flagged"]:
            self.say(withheld_in_words(outcome["flagged"]))
        self._show(Release.objects.get(pk=outcome["release"]).name)

    def _list(self, **options: Any) -> None:
        for release in releases():
            counts = f"{release.card['created'][:10]}  {release.card['images']:>9,} images"
            self._print(_facts(release), f"{release.checksum[:12]}  {counts}  {release.name}")
        if not releases().exists():
            self.say("There is no release yet. Cut one with: irma release cut NAME")

    def _show(self, name: str, **options: Any) -> None:
        release = release_named(name)
        if self.as_json:
            self.print_json({**_facts(release), "withdrawn": list(map(asdict, every_withdrawal(release)))})
            return
        self.stdout.write(card_as_text(release, withdrawn_rows(release).count()))
        for withdrawal in every_withdrawal(release):
            self.stdout.write(f"Withdrawn   {withdrawal.number}: {withdrawal.reason}")

    def _compare(self, old: str, new: str, **options: Any) -> None:
        counts = dict.fromkeys(CHANGES, 0)
        for found in differences(release_named(old), release_named(new)):
            counts[found.change] += 1
            if found.change != "unchanged":
                codes = " -> ".join(filter(None, (found.before, found.after)))
                self._print(asdict(found), f"{found.change:8} {found.image_id:>8}  {codes}")
        self.say(", ".join(f"{count:,} {change}" for change, count in counts.items()))

    def _export(self, name: str, file: Path, **options: Any) -> None:
        with self.progress("Exporting") as report:
            summary = save_export(ExportRequest("release", release=release_named(name).pk), file, report)
        self._print(summary, summary_lines(summary, file))

    def _import(self, file: Path, **options: Any) -> None:
        from coding.releases.importing import import_release

        if not file.is_file():
            raise CommandError(f"{file}: there is no such file.")
        with self.progress("Importing the release") as report:
            result = import_release(None, file, report)
        self._print(result, outcome_in_words(result))


def _facts(release: Release) -> dict[str, Any]:
    return {"id": release.pk, "name": release.name, "checksum": release.checksum, "card": release.card}
