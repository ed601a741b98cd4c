"""Winsteps measures joined to their thresholds: each step is the measure plus a threshold."""

from collections.abc import Mapping, Sequence

from equate_lib.errors import InputError, listing
from equate_lib.ingest.parameters.source import AS_TABLE, ItemRow, Source, unsupported
from equate_lib.ingest.parameters.winsteps_measures import Measure, read_measures
from equate_lib.ingest.parameters.winsteps_steps import StepStructure, read_structures

_LARGEST_LOGIT = 15
# Winsteps keeps a category that nobody used by putting thresholds near 40 and -40 around it.
_EMPTY_CATEGORY = 30
_RIGHT_OR_WRONG = StepStructure(0, (0.0,))


def read(source: Source) -> list[ItemRow]:
    measures = read_measures(source)
    if far := [measure for measure in measures if abs(measure.value) > _LARGEST_LOGIT]:
        raise unsupported(
            f"{source.label}, row {listing(measure.row for measure in far)}",
            f"rescaled Winsteps measures, such as {far[0].value:g},",
            "Export them in logits, with USCALE=1 and UMEAN=0.",
        )
    if source.steps is None:
        if stepped := [measure.label for measure in measures if measure.shows_steps]:
            raise InputError(
                f"{source.label} has items scored above 1, among them {listing(stepped, 3)}, and "
                "their measures alone do not describe them. Add `steps` with the SFILE or SAFILE."
            )
        return [_item_row(measure, _RIGHT_OR_WRONG, source) for measure in measures]

    label = f"{source.steps.name} (the `steps` of {source.label})"
    structures = _structures_by_entry(measures, read_structures(source.steps, label), label, source)
    return [
        _item_row(each, structures[each.entry], source)
        for each in measures
        if each.entry in structures
    ]


def _structures_by_entry(
    measures: Sequence[Measure],
    structures: Mapping[int | None, StepStructure],
    label: str,
    source: Source,
) -> dict[int, StepStructure]:
    remedy = "Give both files from one run, complete, since they are joined on entry number."
    spare = structures.keys() - {None} - {measure.entry for measure in measures}
    if spare and not source.problems.found:
        source.problems.add(
            f"{label} has thresholds for entry {listing(n for n in structures if n in spare)}, "
            f"which {source.label} lacks. {remedy}"
        )
    # One item stands for its grouping, except in grouping 0, where each has its own structure.
    shared = {m.grouping: structures[m.entry] for m in measures if m.entry in structures}
    found = {}
    for measure in measures:
        grouped = None if measure.grouping in ("", "0") else shared.get(measure.grouping)
        if structure := structures.get(measure.entry) or structures.get(None) or grouped:
            found[measure.entry] = structure
    if lacking := [measure.entry for measure in measures if measure.entry not in found]:
        source.problems.add(f"{label} has no thresholds for entry {listing(lacking)}. {remedy}")
    return found


def _item_row(measure: Measure, structure: StepStructure, source: Source) -> ItemRow:
    if (widest := max(map(abs, structure.thresholds))) > _EMPTY_CATEGORY:
        source.problems.add(
            f"{source.label}, row {measure.row}, item {measure.label}: a threshold of {widest:g} "
            "marks a middle category that nobody used, so its steps were not estimated. Remove "
            f"the item from both files, or supply its steps. {AS_TABLE}"
        )
    steps = [measure.value + threshold for threshold in structure.thresholds]
    if len(steps) == 1:
        model, values = "rasch", {"b": steps[0]}
    else:
        model, values = "pcm", {f"b{k}": step for k, step in enumerate(steps, 1)}
    # The error is the measure's. It would understate the error of any one step.
    if measure.error > 0:
        values["se_b"] = measure.error
    return ItemRow(
        measure.label, measure.row, model, {"a": 1.0, **values}, min_score=structure.lowest
    )
