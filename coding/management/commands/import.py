import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from coding.imaging.sandbox import warm_up
from coding.ingest import batches
from coding.ingest.finishing import schedule as schedule_finishing
from coding.ingest.report import HEADER, report_csv, report_rows
from coding.ingest.undoing_codes import start_undoing
from coding.jobs.queue import due_jobs, live_workers
from coding.jobs.worker import working_on
from coding.management.base import TRIES_BEFORE_GIVING_UP, IrmaCommand, may_be_written, worker_threads
from coding.models import Batch, CodeFile, JobState, Status
from coding.search import predictions
from coding.storage.scratch import HOST
from coding.text.wording import LINES_SHOWN, counted, first_lines


class Command(IrmaCommand):
    help = "Import images, folders and ZIP archives. After an interruption, the same command finishes the job."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="*", type=Path, metavar="PATH")
        parser.add_argument("--codes", type=Path, metavar="FILE", help="a code file; with no PATH, for stored images")
        parser.add_argument("--report", type=Path, metavar="FILE", help="write what became of every file, as CSV")
        parser.add_argument("--label", default="", help="a name for the batch, which readers see")
        parser.add_argument(
            "--fixed", default="", metavar="PATTERN", help="the known part of every code: 111*-***-***-***"
        )
        parser.add_argument("--undo-codes", type=int, metavar="ID", help="undo the code file with this id instead")
        parser.add_argument("--json", action="store_true", help="print the counts as JSON")

    def handle(self, *, paths: list[Path], codes: Path | None, report: Path | None, **options: Any) -> None:
        if options["undo_codes"] is not None:
            if paths or codes or report:
                raise CommandError("--undo-codes takes no PATH, --codes or --report.")
            self._undo(options["undo_codes"], options["json"])
            return
        if not paths and not codes:
            raise CommandError("Name something to import: files, folders or ZIP archives, or --codes FILE.")
        for path in [*paths, *filter(None, [codes, report and report.absolute().parent])]:
            if not path.exists():
                raise CommandError(f"{path}: there is no such file or folder.")
        if codes and codes.is_dir():
            raise CommandError(f"{codes} is a folder, but --codes takes a file.")
        if report and not _may_be_replaced(report, [*paths, *filter(None, [codes])]):
            raise CommandError(f"{report} exists, and is not an earlier report. Give --report another name.")
        if paths:
            warm_up()
            self.fetch_model()
        batch = batches.batch_for_command(paths, codes, label=options["label"], fixed=options["fixed"])
        busy_cores = sum(worker.threads for worker in live_workers() if worker.host == HOST)
        with working_on(lambda: due_jobs().filter(batch=batch), max(1, worker_threads() - busy_cores)):
            batches.add_paths(batch, paths, codes)
            batches.close(batch)
            self._wait_for(batch)
        if not live_workers():  # Calibrating is a worker's job, but a site used only through commands has none.
            predictions.calibrate_if_due()
        if report:
            with report.open("w", encoding="utf-8", newline="") as file:
                file.writelines(report_csv(report_rows(batch)))
        self._print_summary(batch, options["json"])

    def _undo(self, code_file_id: int, as_json: bool) -> None:
        code_file = CodeFile.objects.in_use().filter(pk=code_file_id).first()
        if code_file is None:
            raise CommandError(f"There is no code file {code_file_id}. The import prints the id of each.")
        counts = self.run_and_wait(start_undoing(None, code_file), "Undoing")
        if as_json:
            self.print_json({"code_file": code_file.pk, **counts})
        else:
            left = f"{counts['left']:,} left as a reader or another import decided"
            self.stdout.write(f"{code_file.name} is undone: {counted(counts['taken_back'], 'code')} taken back, {left}")

    def _wait_for(self, batch: Batch) -> None:
        with self.progress("Importing") as report:
            looked = 0.0
            while not batch.finished:
                time.sleep(0.05)
                batch.refresh_from_db()
                if time.monotonic() - looked < 1:
                    continue
                looked, counts = time.monotonic(), batches.counts_of(batch)
                total = sum(counts[status] for status in Status.values)
                report(total - counts[Status.WAITING], total)
                schedule_finishing()
                stuck = batch.jobs.exclude(error="").filter(state=JobState.WAITING, attempts__gt=TRIES_BEFORE_GIVING_UP)
                if job := stuck.first():
                    raise CommandError(f"{job.error} Once that is fixed, the same command finishes the job.")

    def _print_summary(self, batch: Batch, as_json: bool) -> None:
        counts = batches.counts_of(batch)
        for status in (Status.FAILED, Status.SKIPPED, Status.REPLACED):
            lines = (f"{status}: {row.name}: {row.reason}" for row in report_rows(batch, status)[:LINES_SHOWN])
            for line in first_lines(lines, counts[status], f"{status}; --report FILE lists all."):
                self.say(line)
        code_files = CodeFile.objects.in_use().filter(batch=batch)
        hints = (f"To undo {used.name}: irma import --undo-codes {used.pk}" for used in code_files[:LINES_SHOWN])
        for line in first_lines(hints, code_files.count(), "code files; the batch's page lists all."):
            self.say(line)
        del counts[Status.WAITING]
        if as_json:
            self.print_json({"batch": batch.pk, **counts})
        else:
            self.stdout.write(f"Batch {batch.pk}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items()))
        if counts[Status.FAILED]:
            raise SystemExit(1)


def _may_be_replaced(report: Path, inputs: list[Path]) -> bool:
    if not report.is_file():
        return not report.is_dir()
    with report.open("rb") as file:
        is_a_report = file.readline(100).strip() == ",".join(HEADER).encode()
    is_an_input = any(report.resolve().is_relative_to(path.resolve()) for path in inputs)
    return is_a_report or (may_be_written(report, [".csv"]) and not is_an_input)
