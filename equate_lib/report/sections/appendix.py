"""What the appendix needs, beside the settings, to say which of them were in play."""

from dataclasses import dataclass

import equate_lib
from equate_lib.calibration.priors import Prior, stated_priors
from equate_lib.report.results import Results


@dataclass(frozen=True)
class Appendix:
    methods: list[str]
    """The linking methods that were applied."""
    any_slope_fixed: bool
    """Whether A is 1 by the model for any form."""
    all_calibrated: bool
    """Whether every form was calibrated on its own students."""
    all_linked_calibrated: bool
    """The same for the linked forms."""
    priors: dict[str, Prior]
    """By parameter, those that bear on the models in use."""
    inputs: list[dict[str, str]]
    """The `file` and `hash` of each input."""
    version: str
    """Of equate."""


def appendix(results: Results) -> Appendix:
    priors = stated_priors(results.config.calibration.priors)
    if "3pl" not in set(results.tables["parameters"]["model"]):
        priors.pop("c", None)
    return Appendix(
        methods=list(results.tables["linking"]["method"].unique()),
        any_slope_fixed=any(map(results.slope_is_fixed, results.linked_forms)),
        all_calibrated=all(map(results.own_calibration, results.forms)),
        all_linked_calibrated=all(map(results.own_calibration, results.linked_forms)),
        priors=priors,
        inputs=[{"file": file, "hash": digest} for file, digest in results.hashes.items()],
        version=equate_lib.__version__,
    )
