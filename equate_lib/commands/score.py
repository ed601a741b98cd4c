"""`equate score`: scores students from a delivery, and estimates nothing."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from equate_lib.audit.delivery.index import listed_files
from equate_lib.audit.delivery.scorer import SCORING, Scorer
from equate_lib.errors import InputError, listing
from equate_lib.report.formats import counted
from equate_lib.runner.layout import MANIFEST, PRIVATE
from equate_lib.runner.receipts import writing


def main(
    delivery: Path,
    responses: list[Path],
    test: str | None,
    form: str | None,
    out: Path,
    subscores: Path | None,
    cores: int | None,
) -> int:
    names = (name.partition("/") for name in listed_files(delivery))
    test = _chosen("test", test, [folder for folder, _, file in names if file == SCORING])
    scorer = Scorer.read(delivery / test)
    form = _chosen("form", form, scorer.forms)
    if subscores and not scorer.forms[form].subscores:
        raise InputError(f"Form {form} has no reporting categories. Leave out --subscores.")
    if subscores and subscores.resolve() == out.resolve():
        raise InputError("--out and --subscores name the same file. Give each its own.")
    partial = {x: x.with_name(f"{x.name}.{os.getpid()}.part") for x in (out, subscores) if x}
    for path in partial:
        _require_fit_place(path, delivery, responses)
    try:
        # BLAS's own threads would change the last bits with the number of cores.
        with threadpool_limits(1), writing(out):
            for path in partial.values():
                path.touch(0o600, exist_ok=False)
            threads, by_category = cores or os.cpu_count() or 1, subscores and partial[subscores]
            records = scorer.score(form, responses, partial[out], threads, by_category)
        for target, path in partial.items():
            path.replace(target)
    finally:
        for path in partial.values():
            path.unlink(missing_ok=True)
    print(f"Scored {counted(len(records), 'student')} on form {form} of {test}: {out}")
    gives_scores = scorer.forms[form].booklets or scorer.forms[form].form.is_adaptive
    if gives_scores and (unscored := records["theta"].isna().sum()):
        print(f"Of those, {unscored:,} had too few items for a score, and have empty cells.")
    return 0


def _chosen(kind: str, given: str | None, delivered: Collection[str]) -> str:
    if given is None and len(delivered) == 1:
        return next(iter(delivered))
    if given is None or given not in delivered:
        fault = f"has no {kind} {given}" if given else f"has several {kind}s"
        raise InputError(f"The delivery {fault}. Give --{kind} as one of {listing(delivered, 50)}.")
    return given


def _require_fit_place(out: Path, delivery: Path, responses: Sequence[Path]) -> None:
    """Only a file that this command wrote is replaced."""
    target, delivery = out.resolve(), delivery.resolve()
    run = next(
        (
            folder
            for folder in target.parents
            if (folder / MANIFEST).is_file() and (folder / "status.csv").is_file()
        ),
        None,
    )
    if target.is_relative_to(delivery) or (run and not target.is_relative_to(run / PRIVATE)):
        raise InputError(
            f"{out} would put students' scores in a folder that is shared. "
            "Name a file outside it with --out."
        )
    if not target.parent.is_dir():
        raise InputError(f"The folder of {out} does not exist. Make it, or correct --out.")
    is_input = target in (path.resolve() for path in responses)
    if is_input or (target.exists() and (run or not _holds_scores(target))):
        raise InputError(
            f"{out} exists already, and is not to be replaced. Name a new file with --out."
        )


def _holds_scores(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        heading = stream.readline(1000)
    return not heading or (heading.startswith(b"form,id,") and b",scale_score," in heading)
