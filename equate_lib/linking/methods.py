"""Links by every method from the same final anchors, and tables the results."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.calibration.forms import IN_THE_BANK
from equate_lib.diagnostics.residuals import fit_scores
from equate_lib.equating import Tables, Test, labelled, stacked
from equate_lib.errors import EstimationError
from equate_lib.linking.anchors import Anchors, Estimates, NotApplicable
from equate_lib.linking.chain import LinkedForm, Linking, Solution
from equate_lib.linking.recalibration import concurrent, fixed_anchor
from equate_lib.models.tables import parameter_columns, to_table
from equate_lib.readers.table import number
from equate_lib.scales import Population
from equate_lib.screening.anchor_screening import Screening
from equate_lib.screening.drift import identity_distances, slopes_and_difficulties


@dataclass(frozen=True)
class Links:
    solutions: Mapping[str, Solution]
    official: str
    # The official method with no anchor dropped, where that differs and can be had.
    all_anchors: Solution | None

    @property
    def placements(self) -> Mapping[str, LinkedForm]:
        return self.solutions[self.official].placements


def link_by(method: str, test: Test, screening: Screening) -> Solution:
    """Every form on the base scale by one method, from the final anchors."""
    return _solve(Linking(test, screening.calibrations, screening.used), method)


def link_with_all_anchors(test: Test, screening: Screening) -> Solution | None:
    """The official method with no anchor dropped; None if none was."""
    if screening.used == screening.sound:
        return None
    return _solve(Linking(test, screening.calibrations, screening.sound), screening.official)


def gather_links(
    solutions: Mapping[str, Solution], official: str, all_anchors: Solution | None
) -> Links:
    """Refuses a form that the official method could not link."""
    if reasons := solutions[official].reasons:
        name, reason = next(iter(reasons.items()))
        raise EstimationError(
            f"Form {name} cannot be linked by the official method, {official}: {reason}. "
            "Choose another under linking.official."
        )
    return Links(solutions, official, all_anchors)


def _solve(linking: Linking, method: str) -> Solution:
    test, solution = linking.test, linking.start()
    if method == "concurrent":
        concurrent(linking, solution)
    for name in list(test.forms)[1:]:
        target = test.config.link_target(name)
        if name in solution.placements or name in solution.reasons:
            continue
        if target in solution.reasons:
            solution.reasons[name] = solution.reasons[target]
        elif test.forms[name].pre_equated:
            # The base's own parameters stand, whatever a concurrent run makes of them.
            upstream = (linking.start() if target == test.config.base else solution).placements[
                target
            ]
            solution.placements[name] = replace(upstream, without=None, released=None)
        else:
            try:
                upstream = solution.placements[target]
                solution.placements[name] = (
                    fixed_anchor(linking, name, upstream, solution)
                    if method == "fixed_anchor"
                    else linking.by_constants(method, name, upstream)
                )
            except NotApplicable as reason:
                solution.reasons[name] = str(reason)
    return solution


def link_tables(test: Test, screening: Screening, links: Links) -> Tables:
    own = {
        name: x for name, x in screening.calibrations.items() if not test.forms[name].pre_equated
    }
    placed = [
        (name, method, solution.placements[name])
        for name in test.linked_forms
        for method, solution in links.solutions.items()
        if name in solution.placements
    ]
    estimates = [(name, "separate", x.estimates) for name, x in own.items()]
    estimates += [(name, method, x.estimates) for name, method, x in placed]
    if (
        (joint := links.solutions.get("concurrent"))
        and joint.runs
        and len(joint.reasons) < len(test.linked_forms)
    ):
        estimates.append(
            (test.config.base, "concurrent", joint.placements[test.config.base].estimates)
        )
    parameters = stacked(
        labelled(
            to_table(x.items, test.config.D, x.errors.only(anchors=False)), form=name, method=method
        )
        for name, method, x in estimates
    )
    remedies = {name: {**x.remedies, **links.placements[name].remedies} for name, x in own.items()}
    for name in (name for name in test.forms if name not in own):
        # What was wrong with a banked item is wrong with the pre-equated form that scores it.
        remedies[name] = {
            id: text.removeprefix(IN_THE_BANK)
            for id, text in screening.calibrations[name].remedies.items()
            if id in test.forms[name].entries and test.forms[name].entries[id].counts
        }
    return {
        "calibration": pd.DataFrame(
            [run for x in own.values() for run in x.runs]
            + [run for x in links.solutions.values() for run in x.runs]
        ),
        "parameters": parameters[
            ["form", "method", "item", "model", "D", *parameter_columns(parameters.columns)]
        ],
        "remedies": pd.DataFrame(
            [
                {"form": name, "item": id, "remedy": text}
                for name, x in remedies.items()
                for id, text in x.items()
                if id in test.forms[name].entries
            ]
        ),
        "linking": pd.DataFrame([_constants(test, screening, links, *each) for each in placed]),
        "not_applicable": pd.DataFrame(
            [
                {"form": name, "method": method, "reason": reason}
                for method, x in links.solutions.items()
                for name, reason in x.reasons.items()
            ]
        ),
        "populations": stacked(
            _density(name, links.placements[name].population)
            for name, x in own.items()
            if x.has_students and test.config.calibration.estimator == "mml"
        ),
    }


def anchor_tables(test: Test, screening: Screening, links: Links, dif: pd.DataFrame) -> Tables:
    """Each anchor with its drift, its influence on the link and its DIF; and the points to plot."""
    points = stacked(_anchor_points(test, screening, links, name) for name in test.linked_forms)
    return {
        "anchors": stacked(
            _anchors(screening, links, name, points, dif) for name in test.linked_forms
        ),
        "anchor_points": points,
        "anchor_curves": stacked(
            _anchor_curves(test, screening, links, name) for name in test.linked_forms
        ),
    }


def _density(name: str, population: Population) -> pd.DataFrame:
    theta = population.mean + population.sd * np.linspace(-4, 4, 65)
    normal = Population(population.mean, population.sd)
    return pd.DataFrame(
        {
            "form": name,
            "theta": theta,
            "density": np.exp(population.log_density(theta)).round(12),
            "normal": np.exp(normal.log_density(theta)),
        }
    )


def _constants(
    test: Test, screening: Screening, links: Links, name: str, method: str, placement: LinkedForm
) -> dict[str, Any]:
    estimate = placement.link
    students, anchors = (estimate.errors.only(anchors=x) for x in (False, True))
    carried = _carried_error(test, screening, name)
    parts = np.array([students.standard_errors(), anchors.standard_errors(), carried])
    total = np.where(np.isnan(parts).all(axis=0), np.nan, np.sqrt(np.nansum(parts**2, axis=0)))
    # A parameter file's own group is N(0, 1) by convention alone.
    group_is_known = (
        screening.calibrations[name].has_students
        or test.config.calibration.without_students == "standard"
    )
    return {
        "form": name,
        "method": method,
        "A": estimate.link.slope,
        "B": estimate.link.intercept,
        "se_A": parts[0, 0],
        "se_B": parts[0, 1],
        "mean": placement.population.mean if group_is_known else np.nan,
        "sd": placement.population.sd if group_is_known else np.nan,
        "n_anchors": len(screening.used[name]),
        "official": method == links.official,
        "cov_AB": students.covariance()[0, 1] if students.known else np.nan,
        **{
            f"se_{x}_{kind}": e
            for kind, errors in (("anchors", parts[1]), ("bank", carried), ("total", total))
            for x, e in zip("AB", errors, strict=True)
        },
        "loss": estimate.loss,
        "link_to": test.config.link_target(name),
    }


def _carried_error(test: Test, screening: Screening, name: str) -> Any:
    """The error of the earlier links that put these anchors into the bank, taken as all shared."""
    table = test.forms[test.config.base].table
    first = next(
        form for form in reversed(test.config.path_to_base(name)) if form in screening.used
    )
    if table is None or "scale_se_b" not in table:
        return np.full(2, np.nan)
    rows = table[table["item"].isin(screening.used[first])].reindex(
        columns=["scale_se_a", "scale_se_b"]
    )
    return rows.map(lambda text: number(str(text)) or 0.0).mean().to_numpy()


def _linked_anchors(test: Test, screening: Screening, solution: Solution, name: str) -> Anchors:
    """Both sides on the base scale. A tied anchor is where this form's data alone put it."""
    placement, ids = solution.placements[name], screening.sound[name]
    new = placement.estimates
    if placement.released is not None:
        new = Estimates.exact(placement.released).extended(Estimates.exact(new.items))
    return Anchors.match(
        solution.placements[test.config.link_target(name)].estimates.items, new.items, ids
    )


def _anchor_points(test: Test, screening: Screening, links: Links, name: str) -> pd.DataFrame:
    """Where each anchor lies in the a-a and b-b plots, before linking and after each method."""
    base, new = (screening.calibrations[x].estimates for x in (test.config.link_target(name), name))
    views = {"separate": Anchors.match(base.items, new.items, screening.sound[name])}
    views |= {
        m: _linked_anchors(test, screening, x, name)
        for m, x in links.solutions.items()
        if name in x.placements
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


def _anchors(
    screening: Screening, links: Links, name: str, points: pd.DataFrame, dif: pd.DataFrame
) -> pd.DataFrame:
    table = screening.tables["anchors"]
    table = table[table["form"] == name].set_index("item", drop=False)
    for method, rows in points[(points["form"] == name) & (points["method"] != "separate")].groupby(
        "method", sort=False
    ):
        table[f"distance_{method}"] = rows.set_index("item")["distance"]
    without = pd.DataFrame(
        links.placements[name].without,
        list(screening.used[name]),
        ["A_without", "B_without"],
        float,
    )
    large = dif[(dif["form"] == name) & (dif["ets_class"] == "C")]["item"]
    return table.join(without).assign(dif_c=table["item"].isin(large))


def _anchor_curves(test: Test, screening: Screening, links: Links, name: str) -> pd.DataFrame:
    """Both years' score curves of the flagged and the dropped anchors."""
    anchors = _linked_anchors(test, screening, links.solutions[links.official], name)
    theta = round(links.placements[name].population.mean) + np.linspace(-4, 4, 33)
    table = screening.tables["anchors"]
    notable = table[(table["form"] == name) & (table["flagged"] | ~table["used"])]["item"]
    scores = fit_scores(anchors.new)[..., None]
    base, new = ((x.probabilities(theta) @ scores)[..., 0] for x in (anchors.base, anchors.new))
    return stacked(
        pd.DataFrame({"form": name, "item": id, "theta": theta, "base": base[row], "new": new[row]})
        for row, id in enumerate(anchors.ids)
        if id in notable.to_numpy()
    )
