"""Runs a config for the tests: by Snakemake in this process, or through the command."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from io import StringIO
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import yaml
from stages import Equating

import equate_lib as eq
from equate_lib import bundled, errors
from equate_lib.cli import main
from equate_lib.commands.engine import Invocation, execute
from equate_lib.models.catalogue import MODELS
from equate_lib.models.items import ItemSet
from equate_lib.models.simulation import draw_item, draw_responses
from equate_lib.results.provisional import HELD_BACK, provisional_name
from equate_lib.runner import software, workers
from equate_lib.runner.failures import recorded_failures
from equate_lib.runner.plan import Plan
from equate_lib.scoring.official import score_forms

EXAMPLE = bundled.ROOT / "config"
DATA = Path(__file__).with_name("data")
SCALE = {
    "scale": {"slope": 40, "intercept": 500, "loss": 340, "hoss": 660},
    "cuts": {"Level 2": 470, "Level 3": 500, "Level 4": 540},
}

calibrate_as_textbook = partial(eq.calibrate, conventions="textbook")
link_as_textbook = partial(eq.link, conventions="textbook")


@dataclass
class Run:
    root: Path
    test: str
    status: str
    html: str

    def __call__(self, table, **equal):
        """A table as a user would read it from the run folder."""
        folder = self.root / "private" / self.test if table == "scores" else self.root / self.test
        text = dict.fromkeys(["item", "id", "version", "form"], str)
        held_back = table in HELD_BACK and self.status != "ready"
        name = provisional_name(table) if held_back else f"{table}.csv"
        frame = pd.read_csv(folder / name, dtype=text)
        for column, value in equal.items():
            frame = frame[frame[column] == value]
        return frame.reset_index(drop=True)

    def constants(self, **equal):
        return self("linking", **equal).set_index("method")[["A", "B"]]


def write_config(folder, program=None, /, **test):
    """Frames anywhere in the settings are written as CSV files and replaced by their names."""
    folder.mkdir(parents=True, exist_ok=True)

    def plain(value, name):
        if isinstance(value, pd.DataFrame):
            value.to_csv(folder / f"{name}.csv", index=False)
            return f"{name}.csv"
        if isinstance(value, dict):
            return {k: plain(x, f"{name}_{k}".lstrip("_")) for k, x in value.items()}
        if isinstance(value, list):
            return [plain(x, f"{name}_{n}") for n, x in enumerate(value)]
        return str(value) if isinstance(value, Path) else value

    test = {"base": next(iter(test["forms"]))} | plain(test, "")
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump({**(program or {}), "tests": {"t": test}}, sort_keys=False))
    return path


def run_config(config, root, test="t"):
    """Everything but the PDFs, the workbook and the manifest. A refusal is raised as it was met."""
    needs_workflow()
    plan, pages = Plan.of(config, root), [f"{test}/report.html", "summary.html", "status.csv"]
    # A process for each job would take most of the time. The command's tests have them.
    with patch.object(workers, "_exit_status", workers.attempt):
        status = execute(plan, Invocation(1, targets=[f"../{x}" for x in pages], quiet=True))
    if status:
        failure, *_ = recorded_failures(plan.root) or pytest.fail("Snakemake failed")
        if not failure.error:
            pytest.fail(logs(plan.root) + str(failure.problems))
        raise getattr(errors, failure.error, errors.EstimationError)(*failure.problems)
    assert "RuntimeWarning" not in logs(plan.root)
    status = pd.read_csv(plan.root / "status.csv", index_col="test")["status"][test]
    return Run(plan.root, test, status, (plan.root / pages[0]).read_text())


def logs(root):
    return "".join(path.read_text() for path in (root / "private" / "work").rglob("*.log"))


def needs_workflow():
    if os.environ.get("EQUATE_QUICK_TESTS"):
        pytest.skip("it runs the workflow")


def run(folder, program=None, /, **test):
    return run_config(write_config(folder, program, **test), folder / "out")


def replicate(folder, /, **test):
    """Under the conventions of the programs whose answers are stored."""
    return run(folder, conventions="textbook", **test)


def simulated(folder, *options):
    """The config of a test that `equate simulate` wrote."""
    assert main(["simulate", "--out", str(folder), *map(str, options)]) == 0
    return folder / "config.yaml"


def copy_of_the_checkout(folder):
    """To put on PYTHONPATH, in place of the installed package."""
    for name in ("equate_lib", "workflow", "reports", "profiles", "config"):
        shutil.copytree(bundled.ROOT / name, folder / name)
    shutil.copy(bundled.SNAKEFILE, folder)
    return folder


@contextmanager
def another_release(folder, file="equate_lib/__init__.py"):
    """In the block, equate takes its code to be that of a checkout in which `file` is edited."""
    checkout = copy_of_the_checkout(folder / "checkout")
    with (checkout / file).open("a") as stream:
        stream.write("\n")
    paths = {
        name: checkout / getattr(bundled, name).relative_to(bundled.ROOT)
        for name in ("PACKAGE", "SNAKEFILE", "RULES", "SCRIPTS", "TEMPLATES")
    }
    with patch.object(software, "bundled", SimpleNamespace(**paths)):
        hashes = software.code_hash.__wrapped__(), software.templates_hash.__wrapped__()
    with patch.multiple(software, code_hash=lambda: hashes[0], templates_hash=lambda: hashes[1]):
        yield


def executable(program):
    return Path(sys.executable).with_name(program)


def command(*arguments, program="equate", **options):
    """In a process of its own, as from a shell."""
    needs_workflow()
    return subprocess.run(
        [executable(program), *map(str, arguments)], capture_output=True, text=True, **options
    )


def equate_here(*arguments, cwd="."):
    """The same command in this process, whose workers have already imported the libraries."""
    needs_workflow()
    with chdir(cwd), redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        status = main(list(map(str, arguments)))
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())


def with_short_reports(folder):
    """For tests of the run folder, which would otherwise spend most of their time on PDFs."""
    (folder / "look").mkdir()
    (folder / "look/report.html.j2").write_text("<title>A report</title>{{ run_id }}")
    (folder / "look/summary.html.j2").write_text("<title>A summary</title>{{ run_id }}")
    config = folder / "config.yaml"
    config.write_text("report: {templates: look}\n" + config.read_text())


def two_small_tests(tmp_path_factory):
    """A project with its finished `results`, made once. Tests that change it take a copy."""
    folder = tmp_path_factory.getbasetemp() / "two_tests"
    if folder.exists():
        needs_workflow()
        return folder
    simulated(folder, "--tests", 2, "--items", 12, "--anchors", 8, "--students", 1000)
    with_short_reports(folder)
    edit_config(folder, lambda x: x["defaults"].update(linking={"methods": "stocking_lord"}))
    done = equate_here("run", "config.yaml", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


def edit_config(folder, change):
    config = {"defaults": {}} | yaml.safe_load((folder / "config.yaml").read_text())
    change(config)
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def set_for(folder, test, **settings):
    edit_config(folder, lambda config: config["tests"][test].update(settings))


def steps(done):
    """The jobs that a finished `equate run` said it ran."""
    return re.findall(r"^\[\d+/\d+\] (.*)", done.stderr, re.MULTILINE)


def files(root):
    """A run's results by name. The manifest is left out, since it says where the inputs lie."""
    paths = [*root.glob("private/*/*scores*.csv")]
    paths += [x for x in root.rglob("*") if x.is_file() and root / "private" not in x.parents]
    found = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    found.pop("manifest.json", None)
    return found


def pair(base, new, kind="responses"):
    return {"base": {kind: base}, "new": {kind: new}}


def draw_items(models, rng, prefix="I", categories=4):
    return ItemSet.of(
        draw_item(
            f"{prefix}{n:02d}", MODELS[name], 2 if MODELS[name].dichotomous else categories, rng
        )
        for n, name in enumerate(models, 1)
    )


def answers(items, n, rng, mean=0.0, sd=1.0, ids=True):
    frame = pd.DataFrame(
        draw_responses(items, rng.normal(mean, sd, n), rng).categories.astype(int),
        columns=items.ids,
    )
    return frame.assign(id=[f"S{k:06d}" for k in range(n)])[["id", *items.ids]] if ids else frame


def two_forms(models, seed, n=1500, anchors=None, mean=0.3, sd=1.0):
    """Responses to forms that share their first `anchors` items (default: all), and true items."""
    rng = np.random.default_rng(seed)
    base, fresh = draw_items(models, rng), draw_items(models, rng, "N")
    shared = len(models) if anchors is None else anchors
    new = ItemSet.of(
        [base[id] for id in base.ids[:shared]] + [fresh[id] for id in fresh.ids[shared:]]
    )
    return answers(base, n, rng), answers(new, n, rng, mean, sd), base, new


def gap(ours, theirs, columns=None, key="item"):
    """The largest difference over the reference's rows, where a blank must meet a blank."""
    theirs = theirs.set_index(key) if key in theirs else theirs
    ours = (ours.set_index(key) if key in ours else ours).loc[theirs.index]
    if columns is None:
        columns = [c for c in theirs.select_dtypes("number") if not c.startswith("se_")]
    x, y = ours[columns].to_numpy(float), theirs[columns].to_numpy(float)
    assert (np.isnan(x) == np.isnan(y)).all()
    return np.nanmax(np.abs(x - y))


def error_ratio(ours, theirs, columns=None):
    """The largest relative difference between standard errors."""
    columns = columns or [c for c in theirs if c.startswith("se_")]
    return np.nanmax(np.abs(ours[columns].to_numpy(float) / theirs[columns].to_numpy(float) - 1))


def in_process(folder, years=None, /, **test):
    """The stages up to the links, without the workflow."""
    settings = yaml.safe_load(write_config(folder, **test).read_text())["tests"]["t"]
    return Equating.of(settings, folder, years)


def scored_in_process(folder, years=None, history=(), /, **test):
    """With the score rule's tables and the students' records."""
    found = in_process(folder, years, **test)
    return found, *score_forms(found.test, found.screening, found.links, history)
