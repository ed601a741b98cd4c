"""Covariances taken item by item are the entries of the whole matrix."""

import numpy as np
import pytest
from harness import draw_items

from equate_lib.models.estimates import Estimates
from equate_lib.screening.paired_errors import PairedErrors
from equate_lib.uncertainty import Uncertainty


def test_an_items_covariances_are_those_of_the_whole_matrix_with_shared_sources():
    rng = np.random.default_rng(3)
    items = draw_items(["2pl", "gpcm", "3pl"], rng)
    size, widths = len(items.values), {"a": 2, "b": 3, "c": 1, "d": 4, "e": 2}
    loadings = {
        side: {x: rng.normal(size=(size, widths[x])) for x in side} for side in ("abcd", "debc")
    }
    base, new = (
        Estimates(items, Uncertainty(np.hstack(list(own.values())), {x: widths[x] for x in own}))
        for own in loadings.values()
    )
    of_base, of_new = (
        np.hstack([own.get(x, np.zeros((size, n))) for x, n in widths.items()])
        for own in loadings.values()
    )
    by_base, by_new = rng.normal(size=(2, 2, size))
    of_link = by_base @ of_base + by_new @ of_new

    found = PairedErrors.of(base, new).stated(by_base, by_new)
    for covariance, id in zip(found, items.ids, strict=True):
        index = items.layout.index([id])
        padding = np.zeros((4 - len(index), of_link.shape[1]))
        rows = np.vstack([of_base[index], padding, of_new[index], padding, of_link])
        assert covariance == pytest.approx(rows @ rows.T)
