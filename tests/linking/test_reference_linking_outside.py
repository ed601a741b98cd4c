"""Links and conversions against other programs, on data that are kept in ../shared."""

import numpy as np
import pandas as pd
import pytest
from harness import calibrate_as_textbook, error_ratio, gap, link_as_textbook, pair, replicate
from stored_answers import read

from equate_lib.linking.anchors import Anchors
from equate_lib.linking.estimate import LinkEstimate
from equate_lib.models.estimates import Estimates
from equate_lib.models.tables import from_table
from equate_lib.scales import Link, Population
from equate_lib.screening import drift
from equate_lib.uncertainty import Uncertainty

KEEP = {"on_drift": "keep"}
CONSTANTS = ["mean_mean", "mean_sigma", "haebara", "stocking_lord"]


def conversions_match(result, folder, prefix, method="stocking_lord", suffix=""):
    ours = result("conversion", method=method, kind="true_score")
    assert gap(ours, read(folder, f"{prefix}conversion_true_score{suffix}"), key="raw") < 1e-4
    if not suffix:
        ours = result("conversion", method=method, kind="observed_score")
        # plink overwrites raw 0 with 0.
        assert gap(ours, read(folder, f"{prefix}conversion_observed_score")[1:], key="raw") < 1e-4


@pytest.mark.parametrize("name", ["reading", "dgn_all", "dgn_gpcm", "dgn_grm"])
def test_mixed_parameter_tables_link_as_in_plink(reference, tmp_path, name):
    folder = reference / "mixed_format"
    tables = [folder / f"{name}_{form}_parameters.csv" for form in ("base", "new")]
    result = replicate(tmp_path, forms=pair(*tables, "parameters"), anchors=KEEP)
    assert (
        gap(result.constants(), read(folder, f"{name}_linking_all_categories"), key="method") < 1e-5
    )
    assert {"fixed_anchor", "concurrent"} <= set(result("not_applicable")["method"])
    for file, symmetric in ((f"{name}_linking", False), (f"{name}_linking_symmetric", True)):
        for row in (
            read(folder, file).query("method in @CONSTANTS").itertuples()
            if (folder / f"{file}.csv").exists()
            else ()
        ):
            link = link_as_textbook(
                *map(pd.read_csv, tables), row.method, symmetric=symmetric, dichotomous_curves=1
            )
            assert (link.slope, link.intercept) == pytest.approx((row.A, row.B), abs=1e-5)
    if name != "dgn_all":
        conversions_match(result, folder, f"{name}_")


def test_the_books_parameters_link_and_convert_as_in_plink(reference, tmp_path):
    folder = reference / "kolen_brennan"
    forms = pair(
        folder / "form_y_parameters_book.csv", folder / "form_x_parameters_book.csv", "parameters"
    )
    result = replicate(tmp_path / "all", forms=forms, anchors=KEEP, D=1.7)
    assert gap(result.constants(), read(folder, "linking"), key="method") < 1e-5
    conversions_match(result, folder, "")
    drop = KEEP | {"decisions": [{"item": "C27", "action": "drop", "reason": "Outlier"}]}
    result = replicate(tmp_path / "without", forms=forms, anchors=drop)
    assert gap(result.constants(), read(folder, "linking_without_C27"), key="method") < 1e-5
    conversions_match(result, folder, "", "mean_sigma", "_book_setup")


def test_every_grid_weighting_and_direction_matches_plink(reference):
    folder = reference / "kolen_brennan"
    base, new = (read(folder, f"form_{form}_parameters_book") for form in "yx")
    for row in read(folder, "linking_variants").itertuples():
        kind = row.grid.rstrip("0123456789")
        grid = {"points": int(row.grid[len(kind) :]), "weights": kind.replace("uniform", "equal")}
        anchors = [x for x in base["item"] if x[0] == "C" and (row.anchors == "all" or x != "C27")]
        link = link_as_textbook(
            base, new, row.method, anchors=anchors, grid=grid, symmetric=row.symmetric
        )
        assert (link.slope, link.intercept) == pytest.approx((row.A, row.B), abs=1e-5)


@pytest.mark.parametrize(
    ("base", "new", "answer", "symmetric"),
    [
        ("act_base", "act_new", "act_linking", False),
        ("act_base", "act_new", "act_linking_symmetric", True),
    ],
)
def test_nominal_tables_link_at_the_true_minimum(reference, base, new, answer, symmetric):
    folder = reference / "nominal"
    link = link_as_textbook(
        read(folder, f"{base}_parameters"),
        read(folder, f"{new}_parameters"),
        "haebara",
        symmetric=symmetric,
    )
    assert [link.slope, link.intercept] == pytest.approx(
        list(read(folder, answer).loc[0, ["A", "B"]]), abs=1e-5
    )


def test_direct_links_round_the_ring_match_equateirt(reference):
    folder = reference / "chain"
    fits = {
        f"form{k}": calibrate_as_textbook(
            read(folder, f"form{k}").drop(columns="id"), standard_errors=True
        )
        for k in range(1, 6)
    }
    for row in read(folder, "direct").itertuples():
        link = link_as_textbook(fits[row.base], fits[row.new], row.method, grid={"points": 40})
        assert (link.slope, link.intercept) == pytest.approx((row.A, row.B), abs=1e-4)
        assert link.se_slope == pytest.approx(
            row.se_A * (10 / 9 if row.method == "mean_sigma" else 1), rel=0.01
        )


@pytest.mark.parametrize("order", [(1, 2, 3, 4, 5), (1, 5, 4, 3)])
def test_chains_and_their_errors_match_equateirt(reference, tmp_path, order):
    folder, names = reference / "chain", [f"form{k}" for k in order]
    forms = {
        name: {"responses": folder / f"{name}.csv"} | ({"link_to": names[n - 1]} if n else {})
        for n, name in enumerate(names)
    }
    result = replicate(tmp_path, forms=forms, linking={"grid": {"points": 40}})
    assert result("anchors")["used"].all()
    for length in range(3, len(names) + 1):
        theirs = read(folder, "chain").query(f"path == '{'>'.join(reversed(names[:length]))}'")
        ours = result("linking", form=names[length - 1])
        assert gap(ours, theirs, ["A", "B"], "method") < 1e-4
        assert (
            error_ratio(
                ours[:4].query("method != 'mean_sigma'"), theirs.query("method != 'mean_sigma'")
            )
            < 0.01
        )
        assert ours["B"].to_numpy() == pytest.approx(ours["B"].mean(), abs=0.08)


@pytest.mark.parametrize("extrapolate", [False, True])
def test_classical_conversions_reach_the_run_folder(reference, tmp_path, extrapolate):
    folder = reference / "kolen_brennan"
    forms = pair(folder / "form_y.csv", folder / "form_x.csv")
    result = replicate(
        tmp_path, forms=forms, anchors=KEEP, scoring={"new_weight": 1, "extrapolate": extrapolate}
    )
    for kind, name in {
        "tucker": "tucker_w1",
        "levine": "levine_w1",
        "levine_true": "levine_true",
        "chained_linear": "chained_linear",
        "frequency_estimation": "frequency_estimation_w1_loglinear",
        "chained_equipercentile": "chained_equipercentile_loglinear",
    }.items():
        theirs = read(folder, f"conversion_{name}")
        if name.endswith("loglinear") and not extrapolate:
            # Nobody scored under 2 on form X.
            theirs.loc[theirs["raw"] < 2, "equated"] = np.nan
        assert gap(result("conversion", kind=kind), theirs, key="raw") < 1e-4


@pytest.mark.parametrize("focal", [2, 3])
def test_lord_and_raju_match_difr(reference, focal):
    folder = reference / "dif"

    def estimates(group):
        table = read(folder, f"group{group}_parameters")
        items = from_table(table, "table")
        loadings = np.zeros((40, 40))
        for k, x in enumerate(table.itertuples()):
            root = np.linalg.cholesky([[x.se_a**2, x.cov_ab], [x.cov_ab, x.se_b**2]])
            loadings[2 * k : 2 * k + 2, 2 * k : 2 * k + 2] = np.array([[1, 0], [-x.b, -x.a]]) @ root
        return Estimates(items, Uncertainty.of(str(group), loadings))

    constants = read(folder, "three_groups_linking").set_index("focal_group").loc[focal]
    base = estimates(1)
    new = LinkEstimate(Link(constants["A"], constants["B"]), Uncertainty.unknown(2)).apply(
        estimates(focal)
    )
    theirs = read(folder, "three_groups_lord_raju").query("focal_group == @focal")
    assert drift.lord_chi_square(base, new)[0] == pytest.approx(
        theirs["lord_chi2"], rel=1e-3, abs=1e-3
    )
    columns = ["signed_area", "z_signed", "unsigned_area", "z_unsigned"]
    assert (
        pytest.approx(theirs[columns].to_numpy(), rel=1e-3, abs=1e-3)
        == drift.raju_areas(base, new).T
    )
    assert drift.weighted_rmsd(Anchors(base.items, new.items), Population()).argmax() == 0


def test_the_default_rule_finds_the_one_item_with_dif(reference, tmp_path):
    frame = read(reference / "dif", "three_groups")
    forms = {
        f"g{group}": {"responses": x.drop(columns="group")} for group, x in frame.groupby("group")
    }
    anchors = replicate(tmp_path, forms=forms)("anchors", used=False)
    assert list(anchors["item"]) == ["I01", "I01"]


def test_dif_reaches_the_run_folder(reference, tmp_path):
    folder = reference / "dif"
    rules = {"purify": False, "min_focal": 0, "min_reference": 0}
    result = replicate(
        tmp_path,
        forms={"f": {"responses": folder / "verbal.csv"}},
        groups={"group": "reference"},
        dif=rules,
    )
    theirs = read(folder, "verbal_mantel_haenszel").rename(
        columns={"delta": "mh_delta", "chi2": "mh_chi2", "std_p_dif": "smd"}
    )
    assert gap(result("dif"), theirs, ["mh_delta", "se_delta", "mh_chi2", "smd"]) < 1e-5
    assert list(result("dif")["ets_class"]) == list(theirs["ets_class"])
