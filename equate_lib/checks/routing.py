"""Whether a multistage form's students were routed as the config states."""

from dataclasses import replace

from equate_lib.calibration.forms import fewest_to_estimate
from equate_lib.checks.equated_form import EquatedForm
from equate_lib.results.findings import Finding
from equate_lib.scoring.routes import misrouted, routing_table
from equate_lib.scoring.standards import stated_standards


def routing(equated: EquatedForm) -> list[Finding]:
    """The stated routing goes into the delivery, so it must be the one that was used."""
    test, form = equated.test, equated.form
    if not (test.config.forms[form.name].routing and form.name in test.students):
        return []
    sample = test.students[form.name].sample()
    if len(sample) < fewest_to_estimate(test):
        return [equated.not_tested("routing", "The form has too few students")]
    table = routing_table(test, form, equated.linked, stated_standards(test.config))
    astray = int(misrouted(form, sample, table).sum())
    percent = 100 * astray / len(sample)
    finding = equated.finding("routing", doubted=percent > test.config.checks.students)
    is_withheld = 0 < astray < test.config.min_cell
    return [finding if is_withheld else replace(finding, found=percent)]
