"""The report's section that sets the linking methods side by side."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from equate_lib.report.charts.marks import Band, Chart, Figure, Intervals, Line, Mark, Points, Rule
from equate_lib.report.common import THETA, across, cut_rules, form_lines, hidden_note, raw_digits
from equate_lib.report.findings import sensitivity_sentence
from equate_lib.report.results import NAMES, Block, Results, in_prose, joined, plain
from equate_lib.report.tables import Column, Table, format_number

Z = 1.96


def methods(results: Results) -> Iterator[Block]:
    if not results.linked_forms:
        yield "No form is linked, so there are no methods to compare."
    for form in results.linked_forms:
        yield from results.heading(form, results.linked_forms)
        yield from _constants(results, form)
        yield from _sensitivity(results, form)
        yield from _conversions(results, form)
        yield from _recalibrated(results, form)
    yield from _overview(results)


def _constants(results: Results, form: str) -> Iterator[Block]:
    table = results.rows("linking", form=form)
    table = table.assign(name=table["method"].map(NAMES), loss=table["loss"] * 1000)
    errors = [
        Column(f"se_{x}{kind}", f"SE of {x}, {source}", 3)
        for kind, source in (("", "students"), ("_anchors", "anchors"))
        for x in results.free_constants(form)
    ]
    bank = table.iloc[0]
    inherited = (
        (
            f" The bank’s own links add {format_number(bank['se_A_bank'], 3)} to the error of A "
            f"and {format_number(bank['se_B_bank'], 3)} to that of B."
        )
        if bank["se_B_bank"] > 0
        else ""
    )
    yield Table(
        (
            f"Form {form} on the scale of {results.config.base}, by each method. "
            "The official one is in bold."
        ),
        table,
        [
            Column("name", "Method"),
            Column("A", "A", 3),
            Column("B", "B", 3),
            *errors,
            Column("mean", "Group mean", 3),
            Column("sd", "Group SD", 3),
            Column("loss", "Loss F × 1,000", 3),
        ],
        note=(
            "Base θ = A × new θ + B. The error from the choice of anchors does not vanish with "
            f"more students. F is the loss that a curve method minimises.{inherited}"
        ),
        emphasis="official",
    )
    if reasons := [
        f"The {in_prose(row['method'])} method does not apply: {row['reason']}."
        for row in results.rows("not_applicable", form=form).to_dict("records")
    ]:
        yield " ".join(reasons)
    charts = []
    for x, what in (("A", "Slope"), ("B", "Intercept")):
        marks: list[Mark] = [
            Intervals(
                label,
                table["name"],
                table[x],
                table[x] - Z * table[column],
                table[x] + Z * table[column],
            )
            for label, column in (("Students", f"se_{x}"), ("Anchors", f"se_{x}_anchors"))
            if (table[column] > 0).any()
        ]
        if marks:
            charts.append(
                Chart(
                    f"{what} {x}",
                    x,
                    "",
                    [*marks, Rule("", x=table[x][table["official"].astype(bool)].iloc[0])],
                )
            )
    if charts and len(table) > 1:
        sources = {"se_B": "sampling students", "se_B_anchors": "the choice of anchors"}
        known = (f"from {name}" for column, name in sources.items() if (table[column] > 0).any())
        yield Figure(
            (
                f"The constants with 95% intervals {joined(known)}. "
                "The line marks the official value."
            ),
            (
                f"Linking constants of form {form} by {joined(table['name'])}, with intervals; "
                "the table before it has the values."
            ),
            charts,
            2,
        )


def _sensitivity(results: Results, form: str) -> Iterator[Block]:
    table = results.first_version("sensitivity", form=form)
    if table.empty or table["choice"].nunique() < 2:
        return
    yield sensitivity_sentence(results, form)
    levels, rows = list(table["level"].unique()), []
    for choice, x in table.groupby("choice", sort=False):
        first = x.iloc[0]
        changed = (
            f"Under {results.config.min_cell}"
            if first["few_changed"] is True or first["few_changed"] == 1
            else format_number(first["students_changed"], 0, blank="")
        )
        rows.append(
            {
                "name": NAMES[str(choice)],
                "official": first["official"],
                "cuts": " / ".join(map(plain, x["raw_cut"][1:])),
                "changed": changed,
            }
            | dict(enumerate(x["percent"]))
        )
    frame = pd.DataFrame(rows).rename(columns=str)
    version = f", version {table['version'].iloc[0]}" if table["version"].iloc[0] else ""
    yield Table(
        f"What each choice would mean for form {form}{version}.",
        frame,
        [
            Column("name", "Choice"),
            Column("cuts", "Raw cuts"),
            *(Column(str(k), f"{level}, %", 1, "*") for k, level in enumerate(levels)),
            Column("changed", "Students changing level", 0),
        ],
        note=hidden_note(results, frame["changed"].any() and table["percent"].isna().any()),
        emphasis="official",
    )


def _conversions(results: Results, form: str) -> Iterator[Block]:
    table = results.first_version("conversion", form=form).dropna(subset="equated")
    if table.empty:
        yield (
            f"There is no base form with a raw score, so the raw scores of form {form} have no "
            "equivalents to compare."
        )
        return
    official = table[(table["method"] == results.official) & (table["kind"] == "true_score")]
    raw, equated = official["raw"].to_numpy(), official["equated"].to_numpy()
    cuts = results.first_version("cuts", form=form).dropna(subset="raw_cut")
    frame: list[Mark] = [
        Rule("", y=0),
        *(Rule(level, x=cut) for level, cut in zip(cuts["level"], cuts["raw_cut"], strict=True)),
    ]
    axes = f"Raw score on {form}", "Difference, raw-score points"

    def gaps(rows: pd.DataFrame, by: str) -> list[Mark]:
        return [
            Line(
                NAMES[str(key)],
                raw,
                x.set_index("raw")["equated"].reindex(raw).to_numpy() - equated,
            )
            for key, x in rows.groupby(by, sort=False)
        ]

    true_scores = table[table["kind"] == "true_score"]
    if others := gaps(true_scores[true_scores["method"] != results.official], "method"):
        margin = Z * official["se"].to_numpy(float)
        band = (
            [Band("95% band of the official method", raw, -margin, margin)]
            if np.isfinite(margin).any()
            else []
        )
        yield Figure(
            f"Each method’s true-score conversion less that of {in_prose(results.official)}."
            + " The band shows the error from sampling students." * len(band),
            (
                "Differences between each method’s conversion and the official one along the raw "
                "score; the next table has the values."
            ),
            [Chart("", *axes, [*band, *others, *frame])],
        )
    wide = true_scores.pivot(index="raw", columns="method", values="equated").join(
        official.set_index("raw")[["se", "se_anchors"]]
    )
    wide["at_cut"] = wide.index.isin(cuts["raw_cut"])
    wide = wide[
        wide["at_cut"]
        | wide.index.isin(raw[:: max(1, round(len(raw) / 10))])
        | (wide.index == raw[-1])
    ]
    yield Table(
        f"Raw scores of form {form} as raw scores of {results.config.base}, by true-score equating."
        + " Cuts are in bold." * bool(len(cuts)),
        wide.reset_index(),
        [
            Column("raw", "Raw score", raw_digits(raw)),
            *(Column(m, NAMES[m], 2) for m in true_scores["method"].unique()),
            Column("se", "SE, students", 2),
            Column("se_anchors", "SE, anchors", 2),
        ],
        note=(
            "Standard errors of equating are the official method’s. "
            "The workbook has every raw score."
        ),
        emphasis="at_cut",
    )
    checks = table[
        (table["method"] == "classical")
        | ((table["method"] == results.official) & (table["kind"] == "observed_score"))
    ]
    half = np.full(len(raw), 0.5)
    classical = (checks["method"] == "classical").any()
    cut_short = classical and not results.config.scoring.extrapolate
    yield Figure(
        (
            "A cross-check by classical methods, which do not rest on IRT, and by"
            if classical
            else "A cross-check by"
        )
        + (
            " IRT observed-score equating: each conversion less the official one. "
            "The band is half a raw-score point either way."
        )
        + (" An equipercentile line ends where the students’ scores do." if cut_short else ""),
        "Differences between the cross-check conversions and the official one along the raw score.",
        [
            Chart(
                "",
                *axes,
                [
                    Band("Within half a point", raw, -half, half),
                    *gaps(checks[checks["kind"] != "levine_true"], "kind"),
                    *frame,
                ],
            )
        ],
    )


def _recalibrated(results: Results, form: str) -> Iterator[Block]:
    def parameters(method: str) -> pd.DataFrame:
        return results.rows("parameters", form=form, method=method).set_index("item")

    charts = []
    for method in ("fixed_anchor", "concurrent"):
        separate, other = parameters("separate").align(parameters(method), join="inner")
        for letter, pattern in (("b", r"^b\d*$"), ("a", r"^a\d*$")):
            x, y = (
                side.filter(regex=pattern).to_numpy(float).ravel() for side in (separate, other)
            )
            if len(set(x[~np.isnan(x)])) > 1:
                charts.append(
                    Chart(
                        f"{NAMES[method]}: {letter}",
                        "Separate",
                        NAMES[method],
                        [Points("", x, y)],
                        True,
                    )
                )
    if charts:
        yield Figure(
            (
                f"Separate estimates of form {form}, on its own scale, against recalibrated ones "
                "on the base scale. Points on any one straight line differ only by the link."
            ),
            (
                "Separately calibrated difficulties and slopes against those from fixed-anchor "
                "and concurrent calibration."
            ),
            charts,
            across(charts, 4),
        )


def _overview(results: Results) -> Iterator[Block]:
    charts, parts = [], []
    for table, column, title, axis in (
        ("curves", "true_score", "Test characteristic curves", "Expected raw score"),
        ("abilities", "density", "Ability distributions", "Density"),
    ):
        if lines := form_lines(results, table, column):
            # A lone line has no legend to name it.
            names = [line.label for line in lines if line.label]
            heading = title if names[1:] else f"{title.removesuffix('s')} of {names[0]}"
            charts.append(Chart(heading, THETA, axis, [*lines, *cut_rules(results)]))
            parts.append(title.lower())
    if charts:
        which = (
            f" Abilities are {results.config.scoring.ability.upper()} estimates, smoothed."
            if "ability distributions" in parts
            else ""
        )
        caption = f"{joined(parts).capitalize()} on the base scale.{which}"
        caption += " Vertical lines mark the cuts." * bool(cut_rules(results))
        yield Figure(caption, caption, charts, 2)
