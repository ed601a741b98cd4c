"""`verify` and `compare` judge every output and the manifest, whatever the manifest claims."""

import hashlib
import json
import shutil

import openpyxl
import pandas as pd
import pytest
from harness import two_small_tests

from equate_lib.audit.archive import StoredRun
from equate_lib.audit.document_differences import is_pdf_of
from equate_lib.audit.migrations import CORRECTED
from equate_lib.audit.tolerance import first_difference
from equate_lib.cli import main
from equate_lib.commands.verify import verdict
from equate_lib.report.pdf import render_pdf
from equate_lib.runner.plan import Plan


@pytest.fixture
def genuine(tmp_path_factory):
    return two_small_tests(tmp_path_factory) / "results"


@pytest.fixture
def forged(genuine, tmp_path):
    return shutil.copytree(genuine, tmp_path / "forged", ignore=shutil.ignore_patterns("tests"))


@pytest.fixture
def judge(genuine, forged, tmp_path, capsys):
    """Brings the hashes up to date, and verifies with the genuine run standing in for the rerun."""

    def judged(claim):
        manifest = json.loads((forged / "manifest.json").read_text())
        manifest["outputs"] = {
            name: hashlib.sha256((forged / name).read_bytes()).hexdigest()
            for name in manifest["outputs"]
            if (forged / name).exists()
        }
        claim(manifest)
        (forged / "manifest.json").write_text(json.dumps(manifest))
        stored, rerun = StoredRun.of(forged, None), Plan.of(genuine.parent / "config.yaml", genuine)
        status = 1 if stored.changes() else verdict(stored, rerun, tmp_path)
        said = capsys.readouterr().out
        # The forgery comes second, since `verify` has just judged it as the first.
        compared = main(["compare", str(genuine), str(forged), "--tolerance", "0.0001"])
        capsys.readouterr()
        return status, compared, said

    return judged


def nothing(manifest):
    pass


def another_library(manifest):
    manifest["versions"]["numpy"] = "1.0"


def another_release(manifest):
    manifest.update(format=2, run_id="0" * 12, code="other")
    for test in manifest["tests"].values():
        test["run_id"] = "0" * 12


def column(file, name, change):
    def forge(root):
        table = pd.read_csv(root / file, dtype=str, keep_default_na=False)
        table.assign(**{name: table[name].map(change)}).to_csv(root / file, index=False)

    return forge


def plus(amount):
    return lambda text: text and f"{float(text) + amount:.10g}"


def workbook_cell(root):
    book = openpyxl.load_workbook(root / "results.xlsx")
    book["score_table"]["F5"].value += 1
    book.save(root / "results.xlsx")


def appended(file, text):
    return lambda root: (root / file).write_text((root / file).read_text() + text)


HELD = {
    "level differs in": column("private/test1/scores.csv", "level", lambda _: "Level 4"),
    "scale_score differs in": column("private/test1/scores.csv", "scale_score", plus(1)),
    "raw_cut 1 against": column("test1/cuts.csv", "raw_cut", lambda _: "1"),
    "raw 9: scale_score": column("test1/score_table.csv", "scale_score", plus(1)),
    "impact.csv": column("test1/impact.csv", "n", plus(1)),
    "n_scored": column("test1/form_statistics.csv", "n_scored", plus(1)),
    "bank.csv": column("test1/bank.csv", "b", plus(0.001)),
    "cuts.csv: only in the second": lambda root: (root / "test1/cuts.csv").unlink(),
    "report.pdf: it does not say": lambda root: shutil.copy(
        root / "test2/report.pdf", root / "test1/report.pdf"
    ),
    "sheet score_table": workbook_cell,
    "it is not a workbook": lambda root: (root / "results.xlsx").write_text("Lost"),
    "versions.txt": appended("versions.txt", "another==1\n"),
}
OF_ONE_RELEASE = {
    "item_fit.csv": column("test1/item_fit.csv", "infit", plus(0.01)),
    "se_b": column("test1/linking.csv", "se_B", plus(0.01)),
    "eap differs in": column("private/test1/scores.csv", "eap", plus(0.01)),
    "summary.html: line": appended("summary.html", "All is well."),
    "y2027.mirt.csv": column("test1/export/y2027.mirt.csv", "a1", plus(0.01)),
}


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        *((claim, message) for claim in (another_library, another_release) for message in HELD),
        *((another_library, message) for message in OF_ONE_RELEASE),
    ],
)
def test_an_output_changed_along_with_its_hash_is_caught(forged, judge, claim, message):
    (HELD | OF_ONE_RELEASE)[message](forged)
    status, compared, said = judge(claim)
    assert (status, message in said, "S0" in said) == (1, True, False), said
    assert compared == 1


@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest["config"]["tests"]["test1"]["scale"].update(slope=1),
        lambda manifest: manifest["config"]["tests"]["test1"].pop("cuts"),
        lambda manifest: manifest["tests"]["test1"].update(status="failed"),
        lambda manifest: manifest["tests"]["test1"].update(run_id="0" * 12),
        lambda manifest: manifest["tests"]["test1"].update(approved_by="TAC"),
        lambda manifest: manifest.update(seed=1),
        lambda manifest: manifest.update(code="other"),
        lambda manifest: manifest.update(approved_by="TAC"),
    ],
)
def test_an_edited_manifest_is_different(judge, edit):
    assert judge(edit)[:2] == (1, 1)


@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest["config"].update(report=None),
        lambda manifest: manifest["tests"]["test1"].update(status=3),
        lambda manifest: manifest["inputs"].update(other=[]),
    ],
)
def test_a_damaged_manifest_gets_a_sentence(genuine, tmp_path, capsys, edit):
    manifest = json.loads((genuine / "manifest.json").read_text())
    edit(manifest)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert main(["verify", str(tmp_path)]) == 2
    assert "manifest.json is damaged" in capsys.readouterr().err


def test_the_last_digits_are_excused_only_where_something_else_differs(forged, judge):
    column("test1/item_fit.csv", "infit", plus(1e-7))(forged)
    book = openpyxl.load_workbook(forged / "results.xlsx")
    for test, _, _, infit, *_ in book["item_fit"]:
        if test.value == "test1":
            infit.value += 1e-7
    book.save(forged / "results.xlsx")
    assert judge(nothing)[:2] == (1, 1)
    status, compared, said = judge(another_library)
    assert (status, compared, "Within tolerance" in said) == (0, 0, True), said


def test_across_releases_what_is_new_or_corrected_is_named(forged, judge, monkeypatch):
    monkeypatch.setitem(CORRECTED, 2, {"linking": ("mean",)})
    column("test1/linking.csv", "mean", plus(0.1))(forged)
    column("test1/item_fit.csv", "infit", plus(0.1))(forged)
    (forged / "test1/decisions.csv").unlink()
    bank = pd.read_csv(forged / "test1/bank.csv", dtype=str)
    bank.drop(columns="caution").to_csv(forged / "test1/bank.csv", index=False)
    status_table = forged / "status.csv"
    status_table.write_text(status_table.read_text().replace("test2,ready", "test2,needs decision"))
    (forged / "test2/score_table.csv").rename(forged / "test2/score_table.provisional.csv")

    def claim(manifest):
        another_release(manifest)
        manifest["tests"]["test2"]["status"] = "needs decision"
        table = (forged / "test2/score_table.provisional.csv").read_bytes()
        manifest["outputs"]["test2/score_table.provisional.csv"] = hashlib.sha256(table).hexdigest()

    status, compared, said = judge(claim)
    assert (status, compared) == (0, 0), said
    for part in (
        "linking.csv: corrected since, and not compared: mean",
        "item_fit.csv: not held across releases, and different: infit",
        "only one of the two releases: test1/decisions.csv",
        "test2: its status is needs decision against ready, since the releases' checks differ",
    ):
        assert part in said


def test_a_table_under_the_name_that_it_did_not_earn_is_a_change(forged):
    shutil.copy(forged / "test1/bank.csv", forged / "test1/bank.provisional.csv")
    assert "not an output of the run" in StoredRun.of(forged, None).changes()[0]


def test_a_table_beside_a_manifest_that_lists_none_is_a_change(forged):
    manifest = json.loads((forged / "manifest.json").read_text())
    del manifest["outputs"]["test2/score_table.csv"]
    (forged / "manifest.json").write_text(json.dumps(manifest))
    changes = StoredRun.of(forged, None).changes()
    assert changes == ["test2/score_table.csv is not an output of the run."]


def test_a_pdf_may_break_its_pages_otherwise_but_not_change_a_number(tmp_path):
    rows = "".join(f"<tr><td>{raw}</td><td>{400 + raw}</td></tr>" for raw in range(90))
    page = f"<title>A</title><table><thead><tr><th>Raw<th>Scale score</thead>{rows}</table>"
    (tmp_path / "a.html").write_text(page)
    for set_from, is_same in (
        (page + "<style>td { font-size: 20px }</style>", True),
        (page.replace("<td>450<", "<td>451<"), False),
    ):
        (tmp_path / "a.pdf").write_bytes(render_pdf(set_from))
        assert is_pdf_of(tmp_path / "a.pdf", tmp_path / "a.html") == is_same


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("A = 0.713, B = −0.500", "A = 0.714, B = −0.499", True),
        ('d="M12,3.9"', 'd="M12.1,4"', True),
        ("p = 1.2e-30", "p = 1.3e-30", True),
        ("cut 12", "cut 13", False),
        ("45.3%", "45.6%", False),
        ("B = 0.5", "B = −0.5", False),
        ("ready", "failed", False),
    ],
)
def test_text_may_differ_only_in_the_rounding_of_decimals(one, other, is_same):
    assert (first_difference(one, other, 1e-4) is None) == is_same
