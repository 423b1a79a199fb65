"""Every kind of job, and its policy. A handler takes the job, may run twice, and returns its result or MORE."""

from dataclasses import dataclass

URGENT, ASKED_FOR, IMPORT, BACKFILL, IDLE = range(5)
"""Priorities. Idle jobs wait while anything is being imported."""

MORE = object()
"""A handler's way to say: save my arguments, let more urgent work in, then call me again."""


@dataclass(frozen=True)
class JobKind:
    handler: str
    priority: int
    title: str
    kept: bool = False
    """Whether the finished job stays, for the sake of its result."""


KINDS = {
    "purge": JobKind("coding.workflow.erasing.purge", URGENT, "Deleting files"),
    "discard_draft": JobKind("coding.workflow.draft_files.discard", URGENT, "Deleting unused files"),
    "finish_batch": JobKind("coding.ingest.finishing.finish_batch", URGENT, "Applying codes"),
    "ingest": JobKind("coding.ingest.stages.ingest_sources", IMPORT, "Importing"),
    "describe": JobKind("coding.search.vectors.describe_images", IMPORT, "Describing images"),
    "demo": JobKind("coding.ingest.demo.draw_demo", ASKED_FOR, "Drawing the demo"),
    "erase": JobKind("coding.workflow.erasing.erase_batch_job", ASKED_FOR, "Erasing", kept=True),
    "undo_code_file": JobKind("coding.ingest.undoing_codes.undo_job", ASKED_FOR, "Undoing a code file", kept=True),
    "backfill": JobKind("coding.search.vectors.backfill", ASKED_FOR, "Describing the references"),
    "upgrade": JobKind("coding.search.versions.upgrade", BACKFILL, "Recomputing vectors"),
    "train": JobKind("coding.search.training.train", ASKED_FOR, "Training"),
    "evaluate": JobKind("coding.search.evaluation.evaluate_job", ASKED_FOR, "Evaluating", kept=True),
    "compare": JobKind("coding.search.evaluation.compare_job", ASKED_FOR, "Comparing methods", kept=True),
    "suspects": JobKind("coding.search.suspects.suspects_job", ASKED_FOR, "Looking for wrong codes", kept=True),
    "export": JobKind("coding.exports.jobs.export_job", ASKED_FOR, "Exporting", kept=True),
    "cut_release": JobKind("coding.releases.jobs.cut_job", ASKED_FOR, "Cutting a release", kept=True),
    "import_release": JobKind("coding.releases.jobs.import_job", IMPORT, "Importing a release", kept=True),
    "pull": JobKind("coding.pacs.pull.pull_job", IMPORT, "Pulling from the PACS", kept=True),
    "write_back": JobKind("coding.pacs.write_back.write_back_job", ASKED_FOR, "Sending reports", kept=True),
    "withdraw_reports": JobKind("coding.pacs.withdrawing.withdraw_job", ASKED_FOR, "Withdrawing reports"),
    "calibrate": JobKind("coding.search.predictions.calibrate", IDLE, "Calibrating confidence"),
    "predict": JobKind("coding.search.predictions.predict", IDLE, "Refreshing predictions"),
    "plan_queue": JobKind("coding.search.queue_plan.plan_job", IDLE, "Ordering the queue"),
    "snapshot": JobKind("coding.search.snapshots.snapshot_job", IDLE, "Saving the index"),
    "sweep_uploads": JobKind("coding.ingest.source_bytes.sweep_uploads", IDLE, "Removing stray uploads", kept=True),
    "screen": JobKind("coding.workflow.screening.screen_some", IDLE, "Looking for burned-in text"),
}

CHORES = [
    "coding.ingest.finishing.schedule",
    "coding.search.versions.schedule",
    "coding.search.predictions.schedule",
    "coding.search.snapshots.schedule",
    "coding.workflow.screening.schedule",
    "coding.exports.jobs.schedule",
    "coding.pacs.chores.schedule",
    "coding.pacs.withdrawals.schedule",
]
"""Each is called every few seconds, looks cheaply for work that has come due, and queues it."""
