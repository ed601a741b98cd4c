"""The tables of each anchor's drift, its influence on the link and its place in the plots."""

import numpy as np
import pandas as pd

from equate_lib.equating import Test
from equate_lib.linking.anchors import Anchors
from equate_lib.linking.linked_forms import Links, Screening, Solution
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import fit_scores
from equate_lib.screening.drift import identity_distances, slopes_and_difficulties
from equate_lib.tables import Tables, stacked

MOST_CURVES = 60


def anchor_tables(test: Test, screening: Screening, links: Links, dif: pd.DataFrame) -> Tables:
    """Each anchor with its drift, its influence on the link and its DIF; and the points to plot."""
    points = stacked(_anchor_points(test, screening, links, name) for name in test.linked_forms)
    return {
        "anchors": stacked(
            _with_dif(_anchors(test, screening, links, name, points), name, dif)
            for name in test.forms
            if name in (*test.linked_forms, *test.pools)
        ),
        "anchor_points": points,
        "anchor_curves": stacked(
            _anchor_curves(test, screening, links, name) for name in test.linked_forms
        ),
    }


def _linked_anchors(test: Test, screening: Screening, solution: Solution, name: str) -> Anchors:
    """Both sides on the base scale. A tied anchor is where this form's data alone put it."""
    linked, ids = solution.forms[name], screening.sound[name]
    new = linked.estimates
    if linked.freed_anchors is not None:
        new = Estimates.exact(linked.freed_anchors).extended(Estimates.exact(new.items))
    return Anchors.match(
        solution.forms[test.config.link_target(name)].estimates.items, new.items, ids
    )


def _anchor_points(test: Test, screening: Screening, links: Links, name: str) -> pd.DataFrame:
    """Where each anchor lies in the a-a and b-b plots, before linking and after each method."""
    base, new = (screening.calibrations[x].estimates for x in (test.config.link_target(name), name))
    views = {"separate": Anchors.match(base.items, new.items, screening.sound[name])}
    views |= {
        m: _linked_anchors(test, screening, x, name)
        for m, x in links.solutions.items()
        if name in x.forms
    }
    frames = []
    for method, anchors in views.items():
        D = np.array([item.model.metric(test.config.D) for item in anchors.new.items])
        (a_base, b_base), (a_new, b_new) = map(slopes_and_difficulties, (anchors.base, anchors.new))
        columns = {"a_base": a_base / D, "a_new": a_new / D, "b_base": b_base, "b_new": b_new}
        frames.append(
            pd.DataFrame(
                {
                    "form": name,
                    "method": method,
                    "item": anchors.ids,
                    **columns,
                    "distance": identity_distances(anchors)[1],
                }
            )
        )
    return stacked(frames)


def _with_dif(anchors: pd.DataFrame, name: str, dif: pd.DataFrame) -> pd.DataFrame:
    large = dif[(dif["form"] == name) & (dif["ets_class"] == "C")]["item"]
    return anchors.assign(dif_c=anchors["item"].isin(large))


def _anchors(
    test: Test, screening: Screening, links: Links, name: str, points: pd.DataFrame
) -> pd.DataFrame:
    table = screening.tables["anchors"]
    table = table[table["form"] == name].set_index("item", drop=False)
    if name not in test.linked_forms:
        return table
    for method, rows in points[(points["form"] == name) & (points["method"] != "separate")].groupby(
        "method", sort=False
    ):
        table[f"distance_{method}"] = rows.set_index("item")["distance"]
    without = pd.DataFrame(
        links.forms[name].without,
        list(screening.used[name]),
        ["A_without", "B_without"],
        float,
    )
    if students := test.students.get(name):
        table["n"] = table["item"].map(students.sample().exposures())
        table["n"] = table["n"].where(table["n"] >= test.config.min_cell)
    return table.join(without)


def _anchor_curves(test: Test, screening: Screening, links: Links, name: str) -> pd.DataFrame:
    """Both years' score curves. Of very many anchors: the flagged, then those that changed most."""
    anchors = _linked_anchors(test, screening, links.solutions[links.official], name)
    theta = round(links.forms[name].population.mean) + np.linspace(-4, 4, 33)
    table = screening.tables["anchors"]
    table = table[(table["form"] == name) & table["item"].isin(anchors.ids)]
    table = table.assign(notable=table["flagged"] | ~table["used"], change=table.get("change", 0))
    ranked = table.sort_values(["notable", "change"], ascending=False, kind="stable")
    rows = np.flatnonzero(np.isin(anchors.ids, ranked["item"].head(MOST_CURVES)))
    scores = fit_scores(anchors.new)
    base, new = (
        (x.probabilities(theta) @ scores[..., None])[rows].ravel()
        for x in (anchors.base, anchors.new)
    )
    return pd.DataFrame(
        {
            "form": name,
            "item": np.repeat(np.array(anchors.ids)[rows], len(theta)),
            "theta": np.tile(theta, len(rows)),
            "base": base,
            "new": new,
            "max_score": np.repeat(scores[rows].max(axis=1), len(theta)),
        }
    )
