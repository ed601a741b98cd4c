"""Classical statistics of items and forms. Standard deviations use n - 1."""

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers, ratio
from equate_lib.classical.correlations import PairwiseMoments, first_eigenvalues
from equate_lib.responses import Responses


def describe(
    scores: Responses, weights: Array, raw: Array
) -> tuple[pd.DataFrame, dict[str, float]]:
    """A row for each item, and the form's figures. An item of weight 0 is not in `raw`.

    Where students saw different items, alpha is that of the average student's set of items.
    """

    def values(_: Integers, persons: Integers, categories: Integers) -> Array:
        return np.vstack([categories, raw[persons]])

    moments = PairwiseMoments.of(scores, values, extra=1)
    covariances, correlations = moments.covariances(), moments.correlations()
    variance = np.diag(covariances)[:-1]
    with_total = covariances[:-1, -1]
    total_variance = moments.variances()[-1, :-1]
    rest_variance = (total_variance - 2 * weights * with_total + weights**2 * variance).clip(0)

    counted = weights > 0
    share = moments.n[:-1, :-1] / len(raw)
    parts = np.nan_to_num(share * np.outer(weights, weights) * covariances[:-1, :-1])
    own, length = np.diag(parts), np.diag(share) * counted
    alpha = float(coefficient_alpha(length.sum(), own.sum(), parts.sum()))
    if_dropped = coefficient_alpha(
        length.sum() - length, own.sum() - own, parts.sum() - 2 * parts.sum(axis=0) + own
    )
    items = pd.DataFrame(
        {
            "item": scores.items,
            "n": np.diag(moments.n)[:-1].astype(int),
            "mean": moments.means()[:-1],
            "sd": np.sqrt(variance.clip(0)),
            "r_total": correlations[:-1, -1],
            "r_rest": ratio(
                with_total - weights * variance, np.sqrt(variance.clip(0) * rest_variance)
            ),
            "alpha_if_dropped": np.where(counted, if_dropped, np.nan),
        }
    )
    among = correlations[:-1, :-1][np.ix_(counted, counted)]
    pairs = pd.Series(among[np.triu_indices(len(among), 1)])
    sd = float(np.sqrt(covariances[-1, -1].clip(0)))
    form = {
        "mean": float(moments.means()[-1]),
        "sd": sd,
        "alpha": alpha,
        "sem": sd * float(np.sqrt(np.maximum(1 - alpha, 0))),
        "mean_inter_item_r": pairs.mean(),
        "sd_inter_item_r": pairs.std(),
    }
    return items, form | {f"eigenvalue_{k}": x for k, x in enumerate(first_eigenvalues(among), 1)}


def coefficient_alpha(items: Array, item_variance: Array, total_variance: Array) -> Array:
    """k / (k - 1) * (1 - the sum of the k items' variances / the variance of their total)."""
    return ratio(items, items - 1) * (1 - ratio(item_variance, np.round(total_variance, 12)))
