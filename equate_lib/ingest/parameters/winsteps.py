"""Winsteps measures joined to their thresholds: each step is the measure plus a threshold."""

from collections.abc import Mapping, Sequence

from equate_lib.errors import InputError, listing
from equate_lib.ingest.parameters.source import AS_TABLE, Entry, Source, unsupported
from equate_lib.ingest.parameters.winsteps_measures import Measure, read_measures
from equate_lib.ingest.parameters.winsteps_steps import Scale, read_scales

_LARGEST_LOGIT = 15
# Winsteps keeps a category that nobody used by putting thresholds near 40 and -40 around it.
_EMPTY_CATEGORY = 30
_RIGHT_OR_WRONG = Scale(0, (0.0,))


def read(source: Source) -> list[Entry]:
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
        return [_entry(measure, _RIGHT_OR_WRONG, source) for measure in measures]

    label = f"{source.steps.name} (the `steps` of {source.label})"
    scales = _scales_by_entry(measures, read_scales(source.steps, label), label, source)
    return [_entry(each, scales[each.entry], source) for each in measures if each.entry in scales]


def _scales_by_entry(
    measures: Sequence[Measure], scales: Mapping[int | None, Scale], label: str, source: Source
) -> dict[int, Scale]:
    remedy = "Give both files from one run, complete, since they are joined on entry number."
    spare = scales.keys() - {None} - {measure.entry for measure in measures}
    if spare and not source.problems.found:
        source.problems.add(
            f"{label} has thresholds for entry {listing(n for n in scales if n in spare)}, "
            f"which {source.label} lacks. {remedy}"
        )
    # One item stands for its grouping, except in grouping 0, where each has its own scale.
    shared = {m.grouping: scales[m.entry] for m in measures if m.entry in scales}
    found = {}
    for measure in measures:
        grouped = None if measure.grouping in ("", "0") else shared.get(measure.grouping)
        if scale := scales.get(measure.entry) or scales.get(None) or grouped:
            found[measure.entry] = scale
    if lacking := [measure.entry for measure in measures if measure.entry not in found]:
        source.problems.add(f"{label} has no thresholds for entry {listing(lacking)}. {remedy}")
    return found


def _entry(measure: Measure, scale: Scale, source: Source) -> Entry:
    if (widest := max(map(abs, scale.thresholds))) > _EMPTY_CATEGORY:
        source.problems.add(
            f"{source.label}, row {measure.row}, item {measure.label}: a threshold of {widest:g} "
            "marks a middle category that nobody used, so its steps were not estimated. Remove "
            f"the item from both files, or supply its steps. {AS_TABLE}"
        )
    steps = [measure.value + threshold for threshold in scale.thresholds]
    if len(steps) == 1:
        model, values = "rasch", {"b": steps[0]}
    else:
        model, values = "pcm", {f"b{k}": step for k, step in enumerate(steps, 1)}
    # The error is the measure's. It would understate the error of any one step.
    if measure.error > 0:
        values["se_b"] = measure.error
    return Entry(measure.label, measure.row, model, {"a": 1.0, **values}, min_score=scale.lowest)
