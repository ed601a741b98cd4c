"""One kind of ability distribution for all the forms of a test."""

from collections.abc import Mapping
from dataclasses import replace

from equate_lib.calibration.forms import calibrate_form
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.equating import Test
from equate_lib.shapes import Normal, Smooth


def match_shapes(
    test: Test, calibrations: Mapping[str, SeparateCalibration]
) -> dict[str, SeparateCalibration]:
    """Where one form's data called for a smooth density, the others are fitted again with one.

    Two years are usually alike in shape, yet the test of normality may reject only one of them.
    The other's curves would then still be bent, and the link would take that for a change of scale.
    """
    if not any(isinstance(x.population.shape, Smooth) for x in calibrations.values()):
        return dict(calibrations)
    return {
        name: _as_smooth(test, name, first)
        if first.has_students and isinstance(first.population.shape, Normal)
        else first
        for name, first in calibrations.items()
    }


def _as_smooth(test: Test, name: str, first: SeparateCalibration) -> SeparateCalibration:
    """The record of the fit keeps the p of the test that the first one made."""
    again = calibrate_form(test, name, "smooth")
    tested = again.runs[0] | {"normality_p": first.runs[0]["normality_p"]}
    return replace(again, runs=(tested, *again.runs[1:]))
