"""What `equate check` says it understood of a form's files."""

from collections.abc import Iterator

import numpy as np

from equate_lib.design import Code, Form, Labelled, Students, each_column
from equate_lib.diagnostics.description import model_counts
from equate_lib.errors import listing
from equate_lib.ingest.parameters.of_form import notes_on
from equate_lib.ingest.responses.quoting import FEWEST_SHARING, may_quote
from equate_lib.ingest.test_map.spelling import OTHER
from equate_lib.readers.table import fold

CODE_NAMES = {
    Code.OMITTED: "omitted",
    Code.NOT_REACHED: "not reached",
    Code.NOT_PRESENTED: "not presented",
    Code.MULTIPLE: "multiple marks",
    Code.CONDITION: "condition codes",
}


def understood(form: Form, students: Students | None) -> Iterator[str]:
    if form.is_special:
        yield f"  {form.name}: a special form, with {len(students or ()):,} students"
    elif students is not None:
        yield (
            f"  {form.name}: {len(students):,} students, {students.in_sample.sum():,} in the "
            "calibration sample"
        )
    else:
        yield (
            f"  {form.name}: "
            f"{'pre-equated' if form.table is None else f'parameters of {len(form.table):,} items'}"
        )
    yield from notes_on(form)
    entries = form.entries.values()
    if entries:
        roles = [
            f"{n} {role.replace('_', ' ')}"
            for role in ("external_anchor", "field_test", "unscored")
            if (n := sum(e.role == role for e in entries))
        ]
        keyed = [
            f"{n} scored by key"
            for n in [sum(e.has_options and bool(e.key) for e in entries)]
            if n and students
        ]
        yield "; ".join([f"{len(entries)} items: {model_counts(form)}", *keyed, *roles])
    if tops := sorted(
        {
            sum(max(form.entries[id].weighted().points or [0]) for id in ids)
            for ids in form.booklets().values()
        }
    ):
        yield (
            f"highest raw score {listing(f'{top:g}' for top in tops)}"
            + f" in {len(form.versions)} {'paths' if form.is_tailored else 'versions'}"
            * (len(form.versions) > 1)
        )
    if students is not None:
        if form.is_adaptive and len(lengths := students.lengths(form)):
            yield f"adaptive, with {lengths.min()} to {lengths.max()} scored items for a student"
        codes = np.concatenate([x[x < 0] for _, x in each_column(students.answers)])
        coded = np.bincount(-codes, minlength=len(Code) + 1)
        yield "codes: " + (
            ", ".join(
                f"{coded[-code]:,} {name}" for code, name in CODE_NAMES.items() if coded[-code]
            )
            or "none"
        )
        yield from _answers(form, students)
        yield from (f"excluded, {rule}: {n:,}" for rule, n, _ in students.exclusions)
        yield from (_groups(column, group) for column, group in students.groups.items())


def _answers(form: Form, students: Students) -> Iterator[str]:
    """What passed for a wrong answer, so that an undeclared code can be seen among it."""
    chosen = [e for e in form.entries.values() if e.has_options and OTHER not in e.answers]
    if options := dict.fromkeys(option.upper() for e in chosen for option in e.answers):
        yield f"options: {listing(options, len(options))}"
    for item, counts in students.unlisted.items():
        shown = ", ".join(f"'{answer}' × {n:,}" for answer, n in counts.items())
        yield f"{item}, commonest answers that no key or rule lists: {shown or 'all are rare'}"


def _groups(column: str, group: Labelled) -> str:
    without, *sizes = np.bincount(group.codes + 1, minlength=len(group.labels) + 1).tolist()
    reference, *others = group.labels
    shown = [reference, *(x for x, n in zip(others, sizes[1:], strict=True) if may_quote(x, n))]
    parts = [f"groups by {column}: {listing(shown)}"]
    if small := len(group.labels) - len(shown):
        parts.append(f"{small} more of under {FEWEST_SHARING} students")
    if without:
        blank = "a blank" if "na" in map(fold, group.labels) else "a blank or NA"
        parts.append(f"{without:,} with {blank} are in none")
    return "; ".join(parts)
