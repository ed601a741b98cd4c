"""The M step: Fisher scoring on expected counts, for all items of a block at once."""

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.calibration.priors import Priors
from equate_lib.models.items import Block, ItemSet

# Far from the optimum, the quadratic that a scoring step trusts is poor beyond this distance.
LONGEST_STEP = 2.0


def m_step(
    items: ItemSet, nodes: Array, counts: Array, free: Mask, priors: Priors, steps: int = 1
) -> ItemSet:
    """Raises sum_q sum_k counts_iqk log P_ik(theta_q), plus the log prior, for each item i.

    It takes `steps` of Fisher scoring. `counts` is (item, node, category), and `free` is (value,).
    """
    values = items.values.copy()
    for block in items.layout.blocks:
        moving = free[block.index].any(axis=1)
        if moving.any():
            index = block.index[moving]
            block_counts = counts[block.rows[moving], :, : block.categories]
            for _ in range(steps):
                values[index] = _improve(
                    block, values[index], nodes, block_counts, free[index], priors
                )
    return items.with_values(values)


def _improve(
    block: Block, params: Array, nodes: Array, counts: Array, free: Mask, priors: Priors
) -> Array:
    model = block.model
    shared = model.slope == "shared" and bool(free[:, 0].all())

    def objective(candidate: Array, log_curves: Array) -> Array:
        value: Array = (counts * log_curves).sum(axis=(1, 2))
        value += priors.log_density(block, candidate, free)
        return np.full_like(value, value.sum()) if shared else value

    log_curves = model.log_probabilities(params, nodes)
    dlog = model.dlog_dparams(params, nodes).reshape(len(params), -1, params.shape[1])
    expected = counts.sum(axis=2, keepdims=True) * np.exp(log_curves)
    gradient, information = priors.derivatives(block, params, free)
    gradient += (counts.reshape(len(params), 1, -1) @ dlog)[:, 0]
    information += (expected.reshape(len(params), -1, 1) * dlog).mT @ dlog

    low, high = model.bounds(block.categories)
    step = _scoring_step(gradient, information, free, shared)
    # A parameter that would leave its bounds from on them is held, and the others step without it.
    held = ((params <= low) & (step < 0)) | ((params >= high) & (step > 0))
    if held.any():
        step = _scoring_step(gradient, information, free & ~held, shared)
    with np.errstate(divide="ignore", invalid="ignore"):
        room = np.where(step < 0, params - low, high - params) / np.abs(step)
        room = np.fmin(room, LONGEST_STEP / np.abs(step)).min(axis=1).clip(max=1)
    step *= room.min() if shared else room[:, None]

    before = objective(params, log_curves)
    for _ in range(20):
        candidate = np.where(free, np.clip(params + step, low, high), params)
        after = objective(candidate, model.log_probabilities(candidate, nodes))
        worse = ~(after >= before - 1e-13 * np.abs(before))
        if not worse.any():
            break
        step[worse] /= 2
    return np.where(worse[:, None], params, candidate)


def _scoring_step(gradient: Array, information: Array, free: Mask, shared: bool) -> Array:
    """Solve for the free parameters. A shared slope is solved for once, over all the items."""
    own = free.copy()
    own[:, 0] &= not shared
    system = information * (own[:, :, None] & own[:, None])
    diagonal = np.arange(free.shape[1])
    system[:, diagonal, diagonal] += ~own + 1e-10 * (1 + system[:, diagonal, diagonal])
    sides = np.stack([gradient, information[:, 0]], axis=-1) * own[..., None]
    step, response = np.linalg.solve(system, sides).transpose(2, 0, 1)
    if shared:
        pull = gradient[:, 0].sum() - (information[:, 0] * step).sum()
        slope_step = pull / (information[:, 0, 0].sum() - (information[:, 0] * response).sum())
        step = step - slope_step * response
        step[:, 0] = slope_step
    result: Array = step
    return result
