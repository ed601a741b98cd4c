"""A group's ability distribution in the EM: its parameters, their scores, and their M step.

A population's parameters are its mean, its SD, and then those of its shape. `students` is the
E step's expected number of students at each node.
"""

from dataclasses import replace

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.calibration.e_step import Expectations
from equate_lib.scales import Population, Quadrature
from equate_lib.shapes import Histogram, Normal, Smooth, term_heights, terms

# A normal prior holds what each term of a smooth density does to the log density, where it does
# most, to this SD. It decides only what the data leave open, such as where the students lie who
# are too weak for any item to tell apart.
TERM_SD = 8.0
# Added to each bar of a histogram, so that none is empty and every weight has a logarithm.
PSEUDO_STUDENTS = 1e-3


def to_vector(population: Population) -> Array:
    """What the EM extrapolates: numbers that may take any value."""
    shape = population.shape
    if isinstance(shape, Histogram):
        return np.sqrt(shape.weights)
    coefficients = shape.coefficients if isinstance(shape, Smooth) else np.empty(0)
    return np.array([population.mean, np.log(population.sd), *coefficients])


def from_vector(like: Population, vector: Array) -> Population:
    if isinstance(like.shape, Histogram):
        weights = np.square(vector).clip(1e-15)
        return Population.histogram(Quadrature(like.place().nodes, weights / weights.sum()))
    shape = Smooth(vector[2:]) if isinstance(like.shape, Smooth) else like.shape
    return Population(float(vector[0]), float(np.exp(vector[1])), shape)


def log_prior(population: Population) -> float:
    shape = population.shape
    if isinstance(shape, Smooth) and not shape.proper:
        return -np.inf
    if isinstance(shape, Smooth):
        return -0.5 * float(prior_curvature(population) @ np.square(to_vector(population)))
    if isinstance(shape, Histogram):
        return PSEUDO_STUDENTS * float(np.log(shape.weights).sum())
    return 0.0


def maximise(population: Population, e: Expectations, free: Mask) -> Population:
    """The M step. A mean that is not `free` stays at 0, and such an SD at 1."""
    if isinstance(population.shape, Smooth):
        return _improve_smooth(population, e, free)
    if isinstance(population.shape, Histogram):
        return _best_histogram(e, free)
    moments = e.population()
    if free[0]:
        return moments
    return Population(0.0, float(np.hypot(moments.mean, moments.sd)) if free[1] else 1.0)


def scores(population: Population, theta: Array) -> Array:
    """(parameter, node): derivatives of the log density."""
    shape, z = population.shape, (theta - population.mean) / population.sd
    if isinstance(shape, Histogram):
        return _histogram_scores(shape, population.sd)
    by_z, by_shape = (
        (-z, np.empty((0, len(z)))) if isinstance(shape, Normal) else shape.derivatives(z)
    )
    return np.array([-by_z / population.sd, -(z * by_z + 1) / population.sd, *by_shape])


def complete_information(population: Population, e: Expectations) -> Array:
    """Minus the Hessian of the expected log density of the students, with the prior's."""
    if isinstance(population.shape, Histogram):
        tilts = scores(population, e.nodes)
        result: Array = e.students.sum() * (tilts * population.shape.weights) @ tilts.T
        return result
    vector = to_vector(population)
    rows = []
    for step in 1e-5 * np.eye(len(vector)):
        below, above = (
            from_vector(population, vector - step),
            from_vector(population, vector + step),
        )
        rows.append((scores(below, e.nodes) - scores(above, e.nodes)) @ e.students / 2e-5)
    information = np.array(rows)
    information[1] /= population.sd  # The step was in the log of the SD.
    return (information + information.T) / 2 + np.diag(prior_curvature(population))


def prior_curvature(population: Population) -> Array:
    """(parameter,), of a normal or a smooth population."""
    of_terms = np.square(term_heights() / TERM_SD) if isinstance(population.shape, Smooth) else []
    return np.array([0.0, 0.0, *of_terms])


def vector_scores(population: Population, theta: Array) -> Array:
    """`scores` in the terms of `to_vector`, which has the log of the SD."""
    result = scores(population, theta)
    result[1] *= population.sd
    return result


def _improve_smooth(population: Population, e: Expectations, free: Mask) -> Population:
    """One step of Fisher scoring, halved until it raises the expected log posterior."""

    def objective(candidate: Population) -> float:
        return float(e.students @ candidate.log_density(e.nodes)) + log_prior(candidate)

    vector, node_scores = to_vector(population), vector_scores(population, e.nodes)
    expected = e.students.sum() * population.weigh(e.nodes).weights
    curvature = prior_curvature(population)
    gradient = node_scores @ e.students - curvature * vector
    information = (node_scores * expected) @ node_scores.T + np.diag(curvature)

    moving = np.append(free, np.ones(len(vector) - 2, bool))
    step = np.zeros(len(vector))
    step[moving] = np.linalg.solve(information[np.ix_(moving, moving)], gradient[moving])
    step /= max(1, np.abs(step).max())
    before = objective(population)
    for _ in range(20):
        candidate = from_vector(population, vector + step)
        if objective(candidate) >= before - 1e-13 * abs(before):
            return candidate
        step /= 2
    return population


def _best_histogram(e: Expectations, free: Mask) -> Population:
    """Each node's share of the students, or the likeliest weights with the moments that are held.

    Those are share / (1 + multipliers . conditions), with Lagrange's multipliers found by Newton's
    method. The conditions are that theta and theta^2 - 1 average 0.
    """
    shares = (e.students + PSEUDO_STUDENTS) / (e.students + PSEUDO_STUDENTS).sum()
    conditions = np.stack([e.nodes, np.square(e.nodes) - 1])[~free]
    divisors = np.ones_like(shares)
    for _ in range(100):
        gradient = conditions @ (shares / divisors)
        if np.abs(gradient).max(initial=0) < 1e-13:
            break
        curvature = (conditions * (shares / divisors**2)) @ conditions.T
        step = np.linalg.solve(curvature, gradient) @ conditions
        # No divisor may reach zero.
        divisors = divisors + step / max(1, 2 * (-step / divisors).max())
    weights = shares / divisors
    found = Population.histogram(Quadrature(e.nodes, weights / weights.sum()))
    return replace(found, mean=found.mean if free[0] else 0.0, sd=found.sd if free[1] else 1.0)


def _histogram_scores(shape: Histogram, sd: float) -> Array:
    """Tilts of the log weights, each of which changes one moment by one and leaves the others.

    The moments are the mean, the SD, and those of the smooth density's terms. What is finer in a
    histogram is all but undetermined, and moves no item.
    """
    z = shape.nodes
    moments = np.vstack([sd * z, sd * z**2 / 2, terms(z)])
    moments -= (moments @ shape.weights)[:, None]
    result: Array = np.linalg.solve((moments * shape.weights) @ moments.T, moments)
    return result
