"""What an adaptive form's calibration takes from the bank, and what guards a fit without it."""

from dataclasses import replace

from equate_lib.calibration.fitting import Options
from equate_lib.calibration.priors import Prior
from equate_lib.calibration.remedies import FEWEST_BEHIND_A_TABLE, Remedy
from equate_lib.calibration.separate import SeparateCalibration, tabled
from equate_lib.equating import Test
from equate_lib.models.items import USUAL_SLOPE

TOO_THIN_TO_REFIT = Remedy(
    "thin", f"It has under {FEWEST_BEHIND_A_TABLE} responses", "it keeps its banked parameters"
)
# On the logistic metric. Students of like ability tell little of a slope, however many they are.
SLOPE_SD = 0.6


def banked_pool(test: Test, name: str) -> SeparateCalibration:
    """The form's items as the base has them, without errors. Field-test items are fitted afresh."""
    form, bank = test.forms[name], test.forms[test.config.base]
    assert bank.given is not None and bank.table is not None
    ids = [id for id, e in form.entries.items() if id in bank.given and e.role != "field_test"]
    centred = test.config.calibration.without_students == "centred"
    return tabled(
        bank.given.select(ids), bank.table, "", centred=centred, banked=True, errors_of=()
    )


def linking_items(test: Test, name: str) -> set[str] | None:
    """Of a bank behind adaptive forms, the items whose errors some link needs; otherwise None.

    The errors of a whole pool would fill a large matrix to no purpose.
    """
    if name != test.config.base or not any(form.is_adaptive for form in test.forms.values()):
        return None
    forms = (x for x in test.forms.values() if x.name in test.linked_forms or not x.is_adaptive)
    return {id for form in forms if form.name != name for id in form.entries}


def with_slope_prior(options: Options) -> Options:
    """For estimating a pool's own items, unless the config states a prior on a."""
    priors = options.priors
    usual = {"a": Prior("normal", USUAL_SLOPE / priors.D, SLOPE_SD / priors.D)}
    return replace(options, priors=replace(priors, by_parameter={**usual, **priors.by_parameter}))
