"""The manual's commands and configs work as written."""

import json
import re
import runpy
import shlex

import jsonschema
import pandas as pd
import pytest
import yaml
from harness import equate_here

from equate_lib import bundled
from equate_lib.cli import main
from equate_lib.config.loading import load_config
from equate_lib.ingest.parameters import read_parameters
from equate_lib.ingest.test_map.map_file import read_map

DOCS = bundled.ROOT / "docs"
SCHEMA = json.loads((bundled.ROOT / "config" / "config.schema.json").read_text())


def blocks(page):
    """Each fenced block's language, the file that it goes into, and its text."""
    return re.findall(r"^```(\w+) ?(.*)\n((?s:.*?))^```", (DOCS / page).read_text(), re.MULTILINE)


def follow(page, tmp_path):
    """Writes the page's files and gives its commands, which must print its blocks of text."""
    said = ""
    for language, file, text in blocks(page):
        if file:
            with (tmp_path / file).open("a") as stream:
                stream.write(text)
        elif language == "sh":
            for line in text.splitlines():
                done = equate_here(*shlex.split(line)[1:], cwd=tmp_path)
                assert done.returncode == 0, done.stderr
                said = done.stdout
        elif language == "text":
            assert all(line in said for line in text.splitlines()), said


def test_the_adaptive_and_multistage_recipes_go_as_written(tmp_path):
    follow("adaptive.md", tmp_path)
    ours = (tmp_path / "2027/private/reading/scores.csv").read_text()
    assert (tmp_path / "scores.csv").read_text() == ours
    bank = pd.read_csv(tmp_path / "2027/reading/bank.csv", index_col="item")
    truth = pd.read_csv(tmp_path / "vendor/test1/truth/y2027_parameters.csv", index_col="item")
    assert (bank["b"] - truth["b"])[~truth["drifted"]].abs().max(skipna=False) < 0.4
    assert "Drift in the pool" in (tmp_path / "2027/reading/report.html").read_text()
    assert "Each of its 9 paths" in (tmp_path / "results/math/report.html").read_text()


def test_the_walk_through_goes_as_written(tmp_path):
    follow("walkthrough.md", tmp_path)
    late = pd.read_csv(tmp_path / "late_scores.csv").iloc[0]
    table = pd.read_csv(tmp_path / "2027/ela5/score_table.csv").set_index(["form", "raw"])
    assert late["scale_score"] == table["scale_score"]["y2027", late["raw"]]
    for name in ("2027.yaml", "2028.yaml", "vendor/config.yaml"):
        jsonschema.validate(yaml.safe_load((tmp_path / name).read_text()), SCHEMA)


def test_the_python_example_runs(tmp_path, monkeypatch):
    main(["init", str(tmp_path)])
    monkeypatch.chdir(tmp_path)
    exec(blocks("python.md")[0][2], names := {})
    assert names["link"].intercept == pytest.approx(0.493, abs=names["link"].se_intercept / 3)
    textbook = names["eq"].link(names["base"], names["fit"], conventions="textbook")
    assert textbook.intercept == pytest.approx(0.493, abs=0.002)
    assert names["fixed_anchor"].mean == pytest.approx(0.498, abs=0.002)


def test_the_sample_files_are_valid(tmp_path):
    config, test_map, bank = paths = [tmp_path / x for x in ("c.yaml", "map.csv", "bank.csv")]
    table = next(block for block in blocks("parameter_files.md") if block[0] == "csv")
    for path, block in zip(paths, [*blocks("config.md"), *blocks("inputs.md"), table], strict=True):
        path.write_text(block[2])
    assert load_config(config).tests["math5"].model == "3pl"
    assert len(read_map(test_map, "map").rows) == 3
    assert len(read_parameters(bank, label="bank")) == 2
    jsonschema.validate(yaml.safe_load(config.read_text()), SCHEMA)
    with pytest.raises(jsonschema.ValidationError, match="'modle' was unexpected"):
        jsonschema.validate({"tests": {"t": {"modle": "2pl"}}}, SCHEMA)


def test_the_generated_references_are_current():
    for path, content in runpy.run_path(str(DOCS / "generate.py"))["generated"]().items():
        assert path.read_text() == content, "run `make docs`"


def test_every_link_leads_to_a_file():
    for page in (*DOCS.glob("*.md"), *bundled.ROOT.glob("*.md")):
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
