"""Divide-by-total models: Bock's nominal model and the partial credit models within it."""

from abc import abstractmethod

import numpy as np

from equate_lib.arrays import Array
from equate_lib.models.base import Model
from equate_lib.scales import Link


class Softmax(Model):
    """P(k) is proportional to exp(slope_k * theta + intercept_k), both zero for category 0."""

    @abstractmethod
    def design(self, parameters: int) -> tuple[Array, Array]:
        """Two (category, parameter) matrices that give the slopes and the intercepts."""

    def log_probabilities(self, params: Array, theta: Array) -> Array:
        slopes, intercepts = (matrix @ params.T for matrix in self.design(params.shape[1]))
        # Categories lead here because numpy reduces a short last axis slowly.
        logits: Array = slopes[..., None] * theta + intercepts[..., None]
        logits -= logits.max(axis=0)
        logits -= np.log(np.exp(logits).sum(axis=0))
        return logits.transpose(1, 2, 0)

    def dlog_dtheta(self, params: Array, theta: Array) -> Array:
        slopes = params @ self.design(params.shape[1])[0].T
        mean_slope = np.exp(self.log_probabilities(params, theta)) @ slopes[..., None]
        return slopes[:, None] - mean_slope

    def dlog_dparams(self, params: Array, theta: Array) -> Array:
        slopes, intercepts = self.design(params.shape[1])
        curves = np.exp(self.log_probabilities(params, theta))
        mean = theta[:, None] * (curves @ slopes) + curves @ intercepts
        return theta[:, None, None] * slopes + intercepts - mean[:, :, None]


class PartialCredit(Softmax):
    """Category k has slope k * slope. Parameters: the slope, then intercepts 1 to K."""

    def design(self, parameters: int) -> tuple[Array, Array]:
        slopes, intercepts = np.zeros((parameters, parameters)), np.eye(parameters)
        slopes[:, 0] = np.arange(parameters)
        intercepts[0, 0] = 0
        return slopes, intercepts

    def start(self, proportions: Array, standing: Array) -> Array:
        # A category's share overstates its logit by more the further it lies from the mean score.
        score = np.arange(proportions.shape[1])
        distance = score - proportions @ score[:, None]
        variance = (proportions * distance**2).sum(axis=1, keepdims=True)
        logits = np.log(proportions) - 0.5 * distance**2 / (1 + variance)
        return np.column_stack([np.ones(len(logits)), logits[:, 1:] - logits[:, :1]])

    def to_table(self, params: Array, D: float) -> Array:
        steps = np.diff(params[:, 1:], prepend=0)
        return super().to_table(np.column_stack([params[:, 0], steps]), D)

    def from_table(self, table: Array, D: float) -> Array:
        params = super().from_table(table, D)
        return np.column_stack([params[:, 0], params[:, 1:].cumsum(axis=1)])


class Nominal(Softmax):
    """Parameters: slopes 1 to K, then intercepts 1 to K. Tables centre each set on zero."""

    ordered = False
    standing_rounds = 6

    def design(self, parameters: int) -> tuple[Array, Array]:
        steps = parameters // 2
        intercepts = np.eye(steps + 1, parameters, steps - 1)
        intercepts[0] = 0
        return np.eye(steps + 1, parameters, -1), intercepts

    def start(self, proportions: Array, standing: Array) -> Array:
        # Bayes' rule, with ability normal and of equal variance among each option's choosers.
        within = np.maximum(1 - (proportions * standing**2).sum(axis=1, keepdims=True), 0.5)
        intercepts = np.log(proportions) - 0.5 * standing**2 / within
        return self.from_table(np.hstack([standing / within, intercepts]), 1)

    def parameter_count(self, categories: int) -> int:
        return 2 * (categories - 1)

    def steepness(self, params: Array) -> Array:
        spread: Array = np.ptp(np.hsplit(self.to_table(params, 1), 2)[0], axis=1)
        return spread

    def location(self, params: Array) -> Array:
        """Where the options' logits lie closest together."""
        slopes, intercepts = np.hsplit(self.to_table(params, 1), 2)
        result: Array = -(slopes * intercepts).sum(axis=1) / np.square(slopes).sum(1).clip(1e-12)
        return result

    def rescale(self, params: Array, link: Link) -> Array:
        slopes, intercepts = np.hsplit(params, 2)
        return np.hstack([slopes / link.slope, intercepts - slopes * link.intercept / link.slope])

    def metric(self, D: float) -> float:
        return 1.0

    def columns(self, categories: int) -> list[str]:
        return [f"{letter}{k}" for letter in "ac" for k in range(categories)]

    def to_table(self, params: Array, D: float) -> Array:
        halves = [params @ matrix.T for matrix in self.design(params.shape[1])]
        return np.hstack([half - half.mean(axis=1, keepdims=True) for half in halves])

    def from_table(self, table: Array, D: float) -> Array:
        return np.hstack([half[:, 1:] - half[:, :1] for half in np.hsplit(table, 2)])

    def fault(self, table_row: Array) -> str | None:
        return None
