"""Haebara and Stocking-Lord: the link that brings the anchors' curves closest together.

P_ik is the probability of category k of anchor i, by the base parameters or by the linked new ones.
The criterion gives the nodes theta_q and their weights w_q, which sum to 1.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.errors import InputError
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.curve_loss import CurveLoss, Residuals
from equate_lib.linking.estimate import Constants
from equate_lib.models.items import Item
from equate_lib.scales import Link


def haebara(anchors: Anchors, criterion: Criterion, start: Link | None = None) -> Constants:
    """A and B that minimise F = sum_q w_q sum_i sum_k (P_ik,base - P_ik,new)^2 / S.

    S counts the anchors' categories. This is Baker (1993), eq. 38.
    """
    return haebara_loss(anchors, criterion).minimise(start)


def haebara_residuals(gaps: Array, weights: Array) -> Array:
    """(item, node, category): each gap is squared by itself, before any are added."""
    return gaps


def haebara_products(first: Array, second: Array, weights: Array, subsets: Mask) -> Array:
    """(subset, node): sum_i sum_k u_ik first_ik second_ik."""
    products: Array = subsets @ _over_categories(first * second, weights)
    return products


def haebara_loss(anchors: Anchors, criterion: Criterion) -> CurveLoss:
    """F as a function of the link."""
    weights = np.zeros_like(anchors.new.layout.points)
    for block in anchors.new.layout.blocks:
        weights[block.rows, : block.categories] = 1
        if block.categories == 2 and criterion.dichotomous_curves == 1:
            weights[block.rows, 0] = 0
    residuals = Residuals(haebara_residuals, haebara_products)
    return CurveLoss.of(anchors, criterion, residuals, weights / weights.sum())


def stocking_lord(anchors: Anchors, criterion: Criterion, start: Link | None = None) -> Constants:
    """A and B that minimise F = sum_q w_q (T_base - T_new)^2.

    T = sum_i sum_k u_ik P_ik is the anchors' true score, with u_ik the score of a category.
    This is Baker (1993), eq. 20.
    """
    scores = category_scores(anchors.new.items, criterion.category_weights)
    residuals = Residuals(stocking_lord_residuals, stocking_lord_products)
    return CurveLoss.of(anchors, criterion, residuals, scores).minimise(start)


def stocking_lord_residuals(gaps: Array, scores: Array) -> Array:
    """(1, node, 1): the gap between the true scores, sum_i sum_k u_ik gap_ik."""
    true_score_gaps: Array = np.einsum("iqk,ik->q", gaps, scores)
    return true_score_gaps[None, :, None]


def stocking_lord_products(first: Array, second: Array, scores: Array, subsets: Mask) -> Array:
    """(subset, node): (sum_i sum_k u_ik first_ik) (sum_i sum_k u_ik second_ik)."""
    first, second = (subsets @ _over_categories(x, scores) for x in (first, second))
    return first * second


def _over_categories(values: Array, weights: Array) -> Array:
    """(item, node): sum_k u_ik values_ik."""
    return (values @ weights[..., None])[..., 0]


def category_scores(anchors: Sequence[Item], weights: Mapping[str, Sequence[float]]) -> Array:
    """(item, category): the items' points, or their categories' `weights` where they have some."""
    scores = np.zeros((len(anchors), max(item.categories for item in anchors)))
    for row, item in enumerate(anchors):
        points = weights.get(item.id, item.points)
        if points is None:
            raise NotApplicable("nominal anchors without a key have no true score")
        if len(points) != item.categories:
            raise InputError(
                f"category_weights gives item {item.id} {len(points)} weights, but it has "
                f"{item.categories} categories. Give one weight for each."
            )
        scores[row, : item.categories] = points
    return scores
