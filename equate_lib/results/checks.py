"""What staff must settle before a test's tables go out, and the config lines that would do it."""

import json
from dataclasses import dataclass

from equate_lib.calibration.remedies import HELD, NEGATIVE
from equate_lib.readers.table import fold
from equate_lib.report.results import Results, counted, joined
from equate_lib.screening.purification import FEWEST_TO_SCREEN

READY, NEEDS_DECISION, FAILED = "ready", "needs decision", "failed"


@dataclass(frozen=True)
class OpenDecision:
    sentence: str
    keys: tuple[str, ...]  # the place in the test's config that its entries go into
    entries: list[str]


def open_decisions(results: Results) -> list[OpenDecision]:
    found = _unscreened_links(results)
    for form in results.linked_forms:
        if items := list(results.rows("anchors", form=form, needs_decision=True)["item"]):
            several = len(items) > 1
            sentence = (
                f"On form {form}, the drift rule has dropped as many anchors as it may, yet "
                f"{joined(items)} {'are' if several else 'is'} still flagged and still in the "
                f"link. Decide whether to drop or keep {'each' if several else 'it'}."
            )
            entries = [_entry(form, item, "drop", "keep") for item in items]
            found.append(OpenDecision(sentence, ("anchors", "decisions"), entries))
    accepted = {
        (fold(x.item), x.form) for x in results.config.interventions if x.action == "accept"
    }
    for (form, item), fault in _doubtful_items(results).items():
        if not accepted & {(fold(item), None), (fold(item), form)}:
            sentence = (
                f"On form {form}, item {item} {fault}. Correct its key in the map, leave it "
                "unscored, or record that it was reviewed and stands."
            )
            entries = [_entry(form, item, "do_not_score", "accept")]
            found.append(OpenDecision(sentence, ("interventions",), entries))
    return found


def config_lines(results: Results) -> str:
    """One block for all of a test's decisions, since a config may not repeat a key."""
    entries: dict[tuple[str, ...], list[str]] = {}
    for decision in open_decisions(results):
        entries.setdefault(decision.keys, []).extend(decision.entries)
    lines = ["tests:", f"  {results.name}:"]
    for keys, listed in sorted(entries.items()):
        path = (f"{'  ' * depth}{key}:" for depth, key in enumerate(keys, 2))
        lines += [line for line in path if line not in lines]
        lines += ["  " * (len(keys) + 2) + entry for entry in listed]
    return "\n".join(lines)


def status(results: Results) -> str:
    return NEEDS_DECISION if open_decisions(results) else READY


def _unscreened_links(results: Results) -> list[OpenDecision]:
    """Drift in one or two anchors looks just like a change in the students."""
    fewest = min(FEWEST_TO_SCREEN, results.config.anchors.min_kept)
    counts = {x: results.row("linking", form=x)["n_anchors"] for x in results.linked_forms}
    if not (few := {form: count for form, count in counts.items() if count < fewest}):
        return []
    links = joined(f"form {form} rests on {counted(n, 'anchor')}" for form, n in few.items())
    sentence = (
        f"The link of {links}, too few to tell drift from a change in the students. Add anchors, "
        "or accept so few by lowering the minimum."
    )
    return [OpenDecision(sentence, ("anchors",), [f"min_kept: {min(few.values())}"])]


def _doubtful_items(results: Results) -> dict[tuple[str, str], str]:
    """Field-test items count in no score, so they hold nothing up."""
    doubtful = {}
    for row in results.rows("remedies", remedy=NEGATIVE).to_dict("records"):
        doubtful[row["form"], row["item"]] = "has a negative slope: abler students do worse on it"
    for row in results.rows("remedies", remedy=HELD).to_dict("records"):
        doubtful[row["form"], row["item"]] = (
            "has no finite estimate, as when it repeats another item or measures nothing"
        )
    for row in results.rows("item_statistics", suspect_key=True).to_dict("records"):
        doubtful[row["form"], row["item"]] = (
            f"is keyed {row['key']}, but abler students choose {row['likely_key']}"
            if row["likely_key"]
            else "runs against the rest of the test, as a miskeyed item does"
        )
    return {
        (form, item): text
        for (form, item), text in doubtful.items()
        if results.row("item_statistics", form=form, item=item).get("role") != "field_test"
    }


def _entry(form: str, item: str, action: str, other: str) -> str:
    """It names the form, since it would otherwise change the item on every form."""
    item, form = (json.dumps(name, ensure_ascii=False) for name in (item, form))
    return (
        f'- {{item: {item}, form: {form}, action: {action}, reason: "…", by: "…"}}'
        f"  # or action: {other}"
    )
