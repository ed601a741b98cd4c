"""The three-parameter logistic model."""

import numpy as np

from equate_lib.arrays import Array
from equate_lib.models.base import Model, log_logistic
from equate_lib.scales import Link


class LowerAsymptote(Model):
    """P(1) = c + (1 - c) * logistic(slope * theta + intercept); parameters in that order, c last.

    c is estimated as it is, within bounds. Its logit would run away whenever the best c is 0.
    """

    has_guessing = True
    standing_rounds = 1

    def log_probabilities(self, params: Array, theta: Array) -> Array:
        logit, c = params[:, :1] * theta + params[:, 1:2], params[:, 2:]
        knows = np.log1p(-c) + log_logistic(logit)
        with np.errstate(divide="ignore"):
            return np.stack([knows - logit, np.logaddexp(np.log(c), knows)], axis=-1)

    def dlog_dtheta(self, params: Array, theta: Array) -> Array:
        return params[:, None, :1] * self.dlog_dparams(params, theta)[..., 1]

    def dlog_dparams(self, params: Array, theta: Array) -> Array:
        c = params[:, 2:]
        knows = np.exp(log_logistic(np.maximum(params[:, :1] * theta + params[:, 1:2], -200)))
        odds_wrong = (1 - knows) / (c + (1 - c) * knows)
        by_logit = np.stack([-knows, (1 - c) * knows * odds_wrong], axis=-1)
        by_c = np.stack([np.broadcast_to(-1 / (1 - c), knows.shape), odds_wrong], axis=-1)
        return np.stack([theta[:, None] * by_logit, by_logit, by_c], axis=-1)

    def start(self, proportions: Array, standing: Array) -> Array:
        c = np.minimum(0.2, proportions[:, 1] / 2)
        knows = (proportions[:, 1] - c) / (1 - c)
        # From a rising start, a miskeyed item flees to infinite difficulty and never turns round.
        slope = np.where(standing[:, 1] < standing[:, 0], -1.0, 1.0)
        return np.column_stack([slope, 1.18 * np.log(knows / (1 - knows)), c])

    def parameter_count(self, categories: int) -> int:
        return 3

    def bounds(self, categories: int) -> Array:
        return np.array([[-np.inf, -np.inf, 1e-7], [np.inf, np.inf, 0.99]])

    def rescale(self, params: Array, link: Link) -> Array:
        slope = params[:, 0] / link.slope
        return np.column_stack([slope, params[:, 1] - slope * link.intercept, params[:, 2]])

    def columns(self, categories: int) -> list[str]:
        return ["a", "b", "c"]

    def to_table(self, params: Array, D: float) -> Array:
        return np.column_stack([super().to_table(params[:, :2], D), params[:, 2]])

    def from_table(self, table: Array, D: float) -> Array:
        return np.column_stack([super().from_table(table[:, :2], D), table[:, 2]])

    def fault(self, table_row: Array) -> str | None:
        if not 0 <= table_row[2] < 1:
            return (
                f"c is {table_row[2]:g}, outside 0 to 1. "
                "Give the lower asymptote as a probability, not as a logit or a percent."
            )
        return super().fault(table_row)
