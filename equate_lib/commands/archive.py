"""`equate archive`: a run and its inputs in one file."""

from pathlib import Path

from equate_lib.audit.archive import StoredRun
from equate_lib.errors import InputError
from equate_lib.runner.layout import PRIVATE


def main(run: Path, out: Path | None, inputs: Path | None) -> int:
    custody = StoredRun.of(run, inputs)
    target = out or custody.root.with_name(f"{custody.root.name}.zip")
    if target.exists() or not target.parent.is_dir():
        raise InputError(
            f"{target} exists already, or its folder does not. Name a new file with --out."
        )
    if target.resolve().is_relative_to(custody.root) and not target.resolve().is_relative_to(
        custody.root / PRIVATE
    ):
        raise InputError(
            f"{target} would put student data in the part of the run folder that is shared. "
            "Name a file outside it with --out."
        )
    if changes := custody.changes():
        raise InputError(
            *changes, "An archive must match its run. Restore these files, or run again."
        )
    custody.pack(target)
    print(
        f"Wrote {target}.\nIt holds student data: the response files and every student's scores. "
        "Keep it as you keep them."
    )
    return 0
