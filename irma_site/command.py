"""The `irma` command. Its help is here so that asking for it loads nothing else."""

import os
import sys
import warnings

HELP = """IRMA Coder: give medical images their IRMA code.

usage: irma COMMAND [--help]

  serve      Run the web server and its workers
  import     Import images, folders, ZIP archives and code files
  suggest    Suggest codes for files, storing nothing
  evaluate   Measure a method on the references, or on an outside test set
  compare    Measure every method on the references
  suspects   List coded images, most doubtful first
  export     Write codes, vectors or images to a file
  release    Cut, list, compare, export and import releases
  audit      Compare DICOM tags with what the pixels say
  erase      Erase images, a batch or a patient for good
  user       Add a user, or change a role or password
  token      Print a new API token
  receive    Receive images by DICOM C-STORE
  worker     Run a worker
  backup     Copy everything stored to a folder
  restore    Fill an empty site from a backup
  verify     Check that the database and the files agree

Everything is stored under IRMA_DATA_DIR (default: your user's data folder)."""


def prepare_process() -> None:
    from irma_site.logs import log_warning

    warnings.showwarning = log_warning  # type: ignore[assignment]
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "irma_site.settings")
    # We run images side by side; the libraries' own thread pools would only fight over the same cores.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")


def main() -> None:
    if sys.argv[1:] in ([], ["--help"], ["-h"], ["help"]):
        print(HELP)
        return
    if sys.argv[1:] == ["--version"]:
        from importlib.metadata import version

        print(version("irma-coder"))
        return
    prepare_process()
    from django.conf import settings
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        settings.INSTALLED_APPS  # noqa: B018  Django would report a wrong setting as an unknown command.
        execute_from_command_line(["irma", *sys.argv[1:]])
    except ImproperlyConfigured as error:
        sys.exit(f"irma: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
