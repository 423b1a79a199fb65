"""This package's kinds of job and periodic checks, registered at start-up."""

from coding.jobs.kinds import ASKED_FOR, IMPORT, register_job, register_periodic

register_job("pull", "coding.pacs.pull.pull_job", IMPORT, "Pulling from the PACS", kept=True)
register_job("write_back", "coding.pacs.write_back.write_back_job", ASKED_FOR, "Sending reports", kept=True)
register_job("withdraw_reports", "coding.pacs.withdrawing.withdraw_job", ASKED_FOR, "Withdrawing reports")

register_periodic("coding.pacs.abandoned_batches.schedule")
register_periodic("coding.pacs.withdrawals.schedule")
