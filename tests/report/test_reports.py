"""The documents of real runs, read as their readers get them."""

import base64
import html
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml
from harness import SCALE, equate_here, pair, run, run_config, simulated, two_forms, write_config
from pypdf import PdfReader
from test_report_toolkit import structure

TITLE = "Español <i>5</i> & {{ 7*7 }}"
AGENCY = "Ministère de l’Éducation <b>"
LOGO = (
    b'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"><path d="M0 0h40v20z"/></svg>'
)
DOCUMENTS = ["summary", "first/report"]


def troubled_forms():
    """Both forms have I02 reversed, and on the new one I05 has drifted."""
    base, new, *_ = two_forms(["2pl"] * 12 + ["gpcm"] * 2, seed=3, n=700)
    rng = np.random.default_rng(0)
    new.loc[rng.random(len(new)) < 0.6, "I05"] = 1
    for frame in (base, new):
        frame["I02"] = 1 - frame["I02"]
        frame["sex"] = rng.choice(["F", "M"], len(frame))
    return {
        "forms": pair(base, new),
        "groups": {"sex": "M"},
        "anchors": {"max_dropped": 0},
        **SCALE,
    }


def prose(page):
    """What is read or read out, less the config lines and the names of files."""
    page = re.sub(r"<(style|script|pre)\b.*?</\1>", "", page, flags=re.DOTALL)
    page = re.sub(r"\b[\w.]+\.csv", "FILE", page)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def assert_reads_well(page):
    assert not re.findall(
        r"\b(?:nan|NaN|inf|True(?!-score)|False)\b|<NA>|\w+_\w+| [.,;] |\.\.", prose(page)
    )


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A run of two tests that share a title, each with open decisions."""
    folder = tmp_path_factory.mktemp("program")
    (folder / "logo.svg").write_bytes(LOGO)
    path = write_config(folder, title=TITLE, **troubled_forms())
    test = yaml.safe_load(path.read_text())["tests"]["t"]
    look = {"agency": AGENCY, "logo": "logo.svg"}
    config = {"year": 2027, "report": look, "tests": {"first": test, "second": test}}
    path.write_text(json.dumps(config))
    done = equate_here("run", path, "--cores", 1, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "results"


@pytest.fixture(params=DOCUMENTS)
def page(root, request):
    return (root / f"{request.param}.html").read_text()


@pytest.fixture(scope="module", params=DOCUMENTS)
def pdf(root, request):
    return PdfReader(root / f"{request.param}.pdf")


def test_prose_has_no_nan_or_config_keys(page):
    assert_reads_well(page)


def test_the_html_is_self_contained(page):
    addresses = re.findall(r"""(?:\bsrc=|\bhref=|url\()["']?(.{5})""", page)
    assert addresses
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert not re.search(r"<script |<link|@import", page)


def test_the_agency_and_its_logo_head_the_page_and_users_text_stays_text(page):
    assert TITLE in prose(page)
    assert AGENCY in prose(page)
    assert "<i>" not in page
    assert base64.b64encode(LOGO).decode() in page


def test_pages_are_letter_size_and_numbered(pdf):
    for number, sheet in enumerate(pdf.pages, 1):
        assert list(sheet.mediabox) == [0, 0, 612, 792]
        assert f"Page {number} of {len(pdf.pages)}" in " ".join(sheet.extract_text().split())


def test_the_contents_give_the_page_of_each_bookmark(pdf):
    front = "".join(pdf.pages[0].extract_text().split())
    marks = [x for x in pdf.outline[1] if not isinstance(x, list)]
    sections = marks[[mark.title for mark in marks].index("Contents") + 1 :]
    assert len(sections) >= 4
    for mark in sections:
        title, number = "".join(mark.title.split()), pdf.get_destination_page_number(mark) + 1
        assert re.search(rf"{re.escape(title)}\.*{number}(?!\d)", front)


def test_the_pdf_is_tagged_and_every_picture_has_alternative_text(pdf):
    assert pdf.root_object["/MarkInfo"]["/Marked"]
    assert b"pdfuaid" in pdf.root_object["/Metadata"].get_data()
    elements = list(structure(pdf.root_object["/StructTreeRoot"]))
    texts = [x.get("/Alt") for x in elements if x.get("/S") == "/Figure"]
    assert f"{AGENCY} logo" in texts
    assert texts[1:]
    assert all(texts)


def test_the_workbook_explains_every_column(root):
    book = openpyxl.load_workbook(root / "results.xlsx", read_only=True)
    guide, *sheets = book
    meanings = {(sheet, column): meaning for sheet, column, meaning in guide.values}
    for sheet in sheets:
        _, *columns = next(sheet.values)
        assert all(meanings[sheet.title, column] for column in columns)
    header, *rows = book["score_table.provisional"].values
    ours = pd.DataFrame(rows, columns=header).query("test == 'first'")
    theirs = pd.read_csv(root / "first" / "score_table.provisional.csv")
    assert list(ours["scale_score"]) == list(theirs["scale_score"])


def test_nothing_is_official_or_approved_while_a_decision_is_open(root):
    report = prose((root / "first" / "report.html").read_text())
    assert "Provisional score table" in report
    assert "Official score table" not in report
    assert "Only tests marked Ready are approved" in prose((root / "summary.html").read_text())


@pytest.mark.parametrize("other_action", [False, True])
def test_the_summarys_config_lines_settle_the_decisions(root, tmp_path, other_action):
    offers = re.findall(r"<pre.*?>(.*?)</pre>", (root / "summary.html").read_text(), re.DOTALL)
    lines, for_second = map(html.unescape, offers)
    assert "second:" in for_second
    if other_action:
        lines = re.sub(r"action: \w+(.*)# or (action: \w+)", r"\2\1", lines)
    added, settings = yaml.safe_load(lines)["tests"]["first"], troubled_forms()
    assert [x["form"] for x in added["interventions"]] == ["base", "new"]
    settings["interventions"] = added["interventions"]
    settings["anchors"] |= added["anchors"]
    result = run(tmp_path, **settings)
    assert result.status == "ready"
    assert "Official score table" in result.html
    assert_reads_well(result.html)


def test_a_template_in_the_configs_folder_replaces_the_built_in_one(tmp_path):
    (tmp_path / "look").mkdir()
    (tmp_path / "look" / "report.html.j2").write_text(
        '{% extends "base.html.j2" %}{% block body %}<p>Our own: {{ status }}</p>{% endblock %}'
    )
    bank = pd.DataFrame(
        {"item": list("wxyz"), "model": "2pl", "a": 1.0, "b": [-1, 0, 1, 2], "D": 1}
    )
    config = write_config(
        tmp_path, {"report": {"templates": "look"}}, forms={"bank": {"parameters": bank}}
    )
    done = equate_here("run", config, "--cores", 1, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Our own: ready" in PdfReader(tmp_path / "results/t/report.pdf").pages[0].extract_text()


def test_an_agencys_section_is_used_and_an_edit_to_it_redoes_the_report(tmp_path):
    section = tmp_path / "look" / "sections" / "impact.html.j2"
    section.parent.mkdir(parents=True)
    bank = pd.DataFrame(
        {"item": list("wxyz"), "model": "2pl", "a": 1.0, "b": [-1, 0, 1, 2], "D": 1}
    )
    config = write_config(
        tmp_path, {"report": {"templates": "look"}}, forms={"bank": {"parameters": bank}}
    )
    for heading in ("Who passed", "Who met the standard"):
        section.write_text(f"<h2>{heading}</h2>")
        text = prose(run_config(config, tmp_path / "out").html)
        assert f"{heading} Precision" in text
        assert "Impact" not in text


def test_a_rasch_report_gives_no_error_for_its_fixed_slope(tmp_path):
    base, new, *_ = two_forms(["rasch"] * 10, seed=1, n=300)
    page = run(tmp_path, forms=pair(base, new), model="rasch").html
    assert_reads_well(page)
    assert "A fixed at 1" in page
    assert "SE of A" not in page


def test_a_report_on_parameter_tables_claims_no_fit(tmp_path):
    b = np.linspace(-1.5, 1.5, 8)
    base = pd.DataFrame(
        {"item": list("stuvwxyz"), "model": "2pl", "a": 1 + b**2 / 4, "b": b, "D": 1}
    )
    new = base.assign(b=b - 0.2 + 0.03 * np.cos(9 * b))
    page = run(tmp_path, forms=pair(base, new, "parameters"), **SCALE).html
    assert_reads_well(page)
    assert not re.search("misfit|with fit|sampling students|so A is 1", prose(page))


def test_a_nominal_report_does_not_deny_the_cuts_that_were_given(tmp_path):
    base, new, *_ = two_forms(["nrm"] * 6, seed=2, n=400)
    page = run(tmp_path, forms=pair(base, new), model="nrm", **SCALE).html
    assert_reads_well(page)
    assert "No cuts were given" not in page


def test_a_chain_leads_with_its_latest_form_and_small_groups_are_not_cleared_of_dif(tmp_path):
    config = simulated(tmp_path, "--years", 3, "--items", 10, "--anchors", 6, "--students", 150)
    text = prose(page := run_config(config, tmp_path / "out", "test1").html)
    assert_reads_well(page)
    assert re.search(r"Finding .*?Form (\w+) was put", text)[1] == "y2027"
    assert "on the scale of y2025, through y2026," in text
    assert "too small to judge DIF" in text
    assert "no items show" not in text.lower()
