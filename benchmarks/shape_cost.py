"""What estimating the ability distribution adds to a calibration: the default over `textbook`.

python benchmarks/shape_cost.py [--seed N]
"""

from functools import partial

import numpy as np
from conditions import Condition, TwoYears, normal, skewed
from measure import heading, options, row, seconds

import equate_lib as eq

GROUPS = {"Normal": normal, "Skewness +1": skewed(1), "Skewness -1": skewed(-1)}
SHAPES = [(2000, 40), (5000, 48), (100_000, 60)]


def main():
    seed = options(__doc__).parse_args().seed
    heading("Model", "Students x items", "Textbook, ms", *GROUPS)
    for model in ("rasch", "2pl", "3pl"):
        for students, items in SHAPES:
            ratios, textbook = [], []
            for abilities in GROUPS.values():
                condition = Condition(model, items=items, students=students, this_year=abilities)
                drawn = TwoYears.draw(condition, np.random.default_rng(seed)).new_responses
                calibrate = partial(eq.calibrate, drawn.astype(int), model)
                both = [
                    [seconds(partial(calibrate, conventions=x)) for x in ("robust", "textbook")]
                    for _ in range(7)
                ]
                ours, plain = np.median(both, axis=0)
                ratios.append(f"{ours / plain:.2f}")
                textbook.append(plain)
            row(model, f"{students:,} x {items}", f"{1000 * textbook[0]:.0f}", *ratios)


if __name__ == "__main__":
    main()
