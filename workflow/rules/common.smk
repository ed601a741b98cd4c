import os
import re

from equate_lib.runner.layout import WORK, Job
from equate_lib.runner.survey import result_files
from equate_lib.runner.workflow import RUNNING, WITHDRAWN, RunFolder, cancel_scheduler_timers

# Validates the config before any job runs.
folder = RunFolder.open(config, workflow.configfiles)
TESTS = folder.plan.config.tests
# Files that your own rules make, and that every run should bring up to date.
OWN_RESULTS = []
# Runs workflow/scripts/RULE.py in a worker that has already imported the libraries.
run_script = folder.run_script
ANY_TEST = "(?!private/)[^/]+"


envvars:
    RUNNING,


# No rule can make a file of a signed test, not even when it is forced to.
wildcard_constraints:
    test="".join(f"(?!{re.escape(test)}/)" for test in folder.plan.sealed) + ANY_TEST,
    form="[^/]+",


def result(name):
    """A file of the run folder."""
    return folder.path(name)


def work(name):
    """An intermediate file."""
    return folder.path(f"{WORK}/{name}")


def earlier(pattern, **values):
    """Intermediate files as inputs. Their times play no part: `if_stale` decides on a rerun."""
    return ancient(expand(work(pattern), allow_missing=True, **values))


def of_every_test(pattern, **values):
    """The same for each finished test. A signed test has those of the release that made it."""
    return [
        path
        for test in folder.plan.finished_tests
        for path in earlier(pattern, test=test, **values)
        if test not in folder.plan.sealed or os.path.exists(path)
    ]


def if_stale(rule):
    """Nothing for a job whose result still stands, and otherwise the withdrawal of stale results."""
    return lambda wildcards: folder.withdrawal_unless_standing(Job(rule, **wildcards))


def require_final(path):
    if not os.path.exists(path):
        raise WorkflowError(
            f"There is no {os.path.basename(path)} while a decision is open. "
            "Settle those in the test's decisions.csv, and run again."
        )
    os.utime(path)


def calibration_of_each_form(wildcards):
    test = TESTS[wildcards.test]
    sources = {name: test.forms[name] for name in test.ordered_forms()}
    forms = [x for x, s in sources.items() if (s.responses or s.parameters) and not s.scored_from]
    return earlier("tests/{test}/calibrations/{form}.npz", test=wildcards.test, form=forms)


def calibrations_if_tailored(wildcards):
    """Items that are chosen for each student are described against ability, not the raw score."""
    if all(form.delivery == "fixed" for form in TESTS[wildcards.test].forms.values()):
        return []
    return earlier("tests/{test}/calibrations.npz", test=wildcards.test)


def link_by_each_method(wildcards):
    methods = TESTS[wildcards.test].linking.methods_to_run()
    return earlier("tests/{test}/links/{method}.npz", test=wildcards.test, method=methods)


def megabytes(wildcards):
    return folder.plan.megabytes(wildcards.test, wildcards.get("form", ""))


def threads_by_size(wildcards):
    return min(8, 1 + int(megabytes(wildcards) / 20))


def threads_beside_others(wildcards):
    """Much of a job is Python, so two jobs at once finish sooner than each in turn on all cores."""
    cores = workflow.resource_settings.cores
    return min(threads_by_size(wildcards), max(1, cores // 2) if cores else 8)


def memory(per_megabyte_of_data):
    return lambda wildcards: 800 + int(per_megabyte_of_data * megabytes(wildcards))
