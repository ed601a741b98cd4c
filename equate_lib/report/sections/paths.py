"""A multistage form's paths: who took each, its raw cuts, and the precision over all of them."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.results import Results


@dataclass(frozen=True)
class PathsSection:
    form: str
    rows: pd.DataFrame
    """For each path, its `version`, `n`, `percent`, `max_raw` and the list of its `raw_cuts`."""
    routing: pd.DataFrame
    """For each `path` so far and `next` module, the `lowest` and `highest` raw score that leads
    there. Empty unless the config states the routing."""
    precision: pd.DataFrame
    """From route_precision.csv."""
    is_observed: bool
    """Whether that rests on the students' paths, and not on the stated routing."""


def paths_section(results: Results) -> PathsSection | None:
    if not (form := next(iter(results.delivered_as("multistage")), "")):
        return None
    tables = results.rows("score_table", form=form).groupby("version", sort=False)
    cuts = results.rows("cuts", form=form).groupby("version")["raw_cut"].agg(list)
    rows = tables.agg(max_raw=("raw", "max"))
    rows = rows.join(results.rows("paths", form=form).set_index("version")[["n", "percent"]])
    rows["raw_cuts"] = pd.Series({path: cuts.get(path, []) for path in rows.index})
    routes = results.rows("routing", form=form).dropna(subset="raw")
    ranges = routes.groupby(["path", "next"], sort=False)["raw"].agg(lowest="min", highest="max")
    return PathsSection(
        form=form,
        rows=rows.reset_index(),
        routing=ranges.reset_index(),
        precision=results.rows("route_precision", form=form),
        is_observed=bool(results.own_calibration(form)),
    )
