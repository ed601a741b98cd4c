"""From raw scores to theta, scale scores and levels."""

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Mask
from equate_lib.errors import EstimationError
from equate_lib.models.items import ItemSet
from equate_lib.scales import Population, Quadrature
from equate_lib.scoring.csem import PERSONS_AT_ONCE, given_items_csem, inverse_curve_csem
from equate_lib.scoring.standards import Standards
from equate_lib.scoring.summed import RawScale, summed_score_eap
from equate_lib.scoring.true_score import TestCurve


def score_table(
    items: ItemSet,
    population: Population,
    standards: Standards,
    ends: tuple[float, float] | None = None,
) -> pd.DataFrame:
    """A row for each attainable raw score, checked. `rule` marks those not found directly.

    The published table leaves out `theta_csem`, the conditional SEM on theta, and `own_theta`,
    which a row had before it was put onto a cut. `ends` are the thetas of the extreme scores.
    """
    raw = RawScale.of(items.layout).scores
    rule = np.full(len(raw), "", object)
    if standards.summed_eap:
        prior = population.place(Quadrature.standard_normal(0.05, 7))
        theta, posterior_sd = summed_score_eap(items, prior)
        low, high = raw == raw[0], raw == raw[-1]
    else:
        theta, low, high = _inverse_curve(items, raw, standards.rules.extreme_adjustment)
        rule[low], rule[high] = "below chance", "above the curve"
    rule[[0, -1]] = "lowest score", "highest score"
    theta = _with_extremes(theta, raw, low, high, standards, ends)
    if not np.isfinite(theta).all() or (np.diff(theta) < -1e-9).any():
        raise EstimationError(
            "A higher raw score would not always earn at least as high a theta, so no score table "
            "was written. Look for negative slopes, or set scoring.table_theta to inverse_tcc."
        )
    own_theta = theta.copy()
    for row, theta_cut in _onto_cuts(theta, standards).items():
        theta[row], rule[row] = theta_cut, "put onto the cut"
    csem = posterior_sd if standards.summed_eap else inverse_curve_csem(items, theta)
    reported = standards.report(theta, csem)
    unpublished = {"theta_csem": csem, "own_theta": own_theta}
    return pd.DataFrame({"raw": raw, **reported, "rule": rule, **unpublished})


def _with_extremes(
    theta: Array,
    raw: Array,
    low: Mask,
    high: Mask,
    standards: Standards,
    limits: tuple[float, float] | None,
) -> Array:
    """`low` and `high` are the scores that have no theta of their own."""
    scale, rules, theta = standards.scale, standards.rules, theta.copy()
    if limits:
        theta = theta.clip(*limits)
        theta[low], theta[high] = limits
    elif scale and rules.extreme_scores == "ends":
        if scale.loss is not None:
            theta[low] = np.minimum(theta[low], scale.theta(scale.loss))
        if scale.hoss is not None:
            theta[high] = np.maximum(theta[high], scale.theta(scale.hoss))
    if rules.below_chance == "interpolated" and not low.all():
        ends = [0, low.sum()]
        theta[low] = np.interp(raw[low], raw[ends], theta[ends])
    return theta


def _onto_cuts(theta: Array, standards: Standards) -> dict[int, float]:
    """The rows that are to get a cut's own scale score, each with the cut's theta."""
    if not standards.onto_cut:
        return {}
    scores, rows = standards.scores(theta), dict[int, float]()
    for cut, theta_cut in zip(standards.cuts.values(), standards.theta_cuts, strict=True):
        above = int(np.searchsorted(scores, cut))
        if not 0 < above < len(theta) or scores[above] == cut:
            continue
        below_is_nearer = theta_cut - theta[above - 1] < theta[above] - theta_cut
        lowered = {"first_above": False, "last_below": True, "nearest": below_is_nearer}
        row = above - int(lowered[standards.onto_cut])
        # The ends keep their own rules, and no raw score may fall from the level that it had.
        would_fall = any(cut < higher <= scores[row] for higher in standards.cuts.values())
        if 0 < row < len(theta) - 1 and not would_fall:
            rows[row] = theta_cut
    return rows


def table_csem(items: ItemSet, table: pd.DataFrame, theta: Array, standards: Standards) -> Array:
    """(node,) on theta: the conditional SEM of the table's score, at thetas between its rows too.

    Under summed-score EAP it belongs to a raw score, so there is none beyond the table's ends.
    """
    if not standards.summed_eap:
        return inverse_curve_csem(items, theta)
    posterior_sd = table["theta_csem"].to_numpy()
    return np.interp(theta, table["theta"], posterior_sd, left=np.nan, right=np.nan)


def _inverse_curve(items: ItemSet, raw: Array, adjustment: float) -> tuple[Array, Mask, Mask]:
    """Theta, and which scores lie at or below the curve's floor, and at or above its ceiling."""
    curve = TestCurve.of(items)
    low, high = raw <= curve.floor + 1e-6, raw >= curve.ceiling - 1e-6
    # The stand-in stays short of the next attainable score, however close that is to the floor.
    inside = raw[~low & ~high]
    lowest = curve.floor + adjustment * min(1, inside.min(initial=curve.ceiling) - curve.floor)
    highest = curve.ceiling - adjustment * min(1, curve.ceiling - inside.max(initial=curve.floor))
    targets = np.where(
        low,
        max(lowest, curve.floor + 1.1e-6),
        np.where(high, min(highest, curve.ceiling - 1.1e-6), raw),
    )
    return np.maximum.accumulate(curve.invert(targets)), low, high


def partial_theta(
    items: ItemSet, table: pd.DataFrame, presented: Mask, raw: Array, standards: Standards
) -> Array:
    """(person,): the thetas of students who were not given all of `items`.

    Each has the inverse of the curve of the items they were given, held within the table's span.
    Under summed-score EAP they get what the table gives the true score there.
    `presented` is (item, person).
    """
    tabled, adjustment = table["theta"].to_numpy(), standards.rules.extreme_adjustment
    span = (
        _inverse_curve(items, table["raw"].to_numpy(), adjustment)[0]
        if standards.summed_eap
        else tabled
    )
    nodes = np.linspace(span[0], span[-1], max(2, int(40 * min(span[-1] - span[0], 25))))
    # In single precision, a student's last digits would depend on who else is scored.
    curves = items.expected_scores(nodes).T
    limits = items.expected_scores(np.array([-200.0, 200.0])).T
    result = np.empty(len(raw))
    for start in range(0, len(raw), PERSONS_AT_ONCE):
        part = slice(start, start + PERSONS_AT_ONCE)
        given = presented[:, part].astype(float)
        floor, ceiling = limits @ given
        target = np.clip(
            raw[part], floor + adjustment, np.maximum(ceiling - adjustment, floor + adjustment)
        )
        own, persons = curves @ given, np.arange(given.shape[1])
        upper = (own < target).sum(axis=0).clip(1, len(nodes) - 1)
        below, above = own[upper - 1, persons], own[upper, persons]
        share = ((target - below) / (above - below).clip(1e-9)).clip(0, 1)
        result[part] = nodes[upper - 1] + share * (nodes[1] - nodes[0])
    if standards.summed_eap:
        true_score = np.interp(result, nodes, curves.sum(axis=1))
        result = np.interp(true_score, table["raw"], tabled)
    return result


def partial_csem(
    items: ItemSet, table: pd.DataFrame, presented: Mask, theta: Array, standards: Standards
) -> Array:
    """(person,) on theta: the conditional SEMs that go with `partial_theta`.

    Under summed-score EAP, the table's is widened as the missing items widen the inverse curve's.
    """
    of_given = given_items_csem(items, theta, presented)
    if not standards.summed_eap:
        return of_given
    of_all = given_items_csem(items, theta, np.ones_like(presented))
    return table_csem(items, table, theta, standards) * of_given / of_all
