"""The words that some settings may take. The methods use them too, without loading the schema."""

from typing import Literal

Family = Literal["normal", "lognormal", "beta", "logit_normal"]
# `auto` is normal, or smooth for each group whose data reject that.
Distribution = Literal["auto", "normal", "smooth", "histogram"]
Delivery = Literal["fixed", "adaptive", "multistage"]
# A is known where all anchors are Rasch or partial credit items, or where any is.
HoldSlope = Literal["all_unit", "any_unit"]

# The two shapes of the default beta prior on c.
GUESSING_SHAPES = (5, 17)
