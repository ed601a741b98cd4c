import builtins
import io
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from equate_lib.errors import InputError
from equate_lib.report.charts.axes import chart_axes
from equate_lib.report.charts.layout import lay_out_figure
from equate_lib.report.charts.marks import Band, Chart, Figure, Intervals, Line, Points, Rule
from equate_lib.report.charts.shapes import ALERT, SIZE, Box
from equate_lib.report.charts.typeface import TEXT_WIDTH, text_width
from equate_lib.report.formats import format_number
from equate_lib.report.pdf import render_pdf
from equate_lib.report.render import render_html
from equate_lib.report.tables import Column, format_cells

TEMPLATES = Path(__file__).parents[2] / "reports" / "templates"
PAGE = """{% extends "base.html.j2" %}{% from "macros.html.j2" import table, figure %}
{% block front %}<ul class="finding"><li>No anchor drifted.</li></ul>{% endblock %}
{% block body %}{% for heading in headings %}<h2>{{ heading }}</h2>{% endfor %}
{% for caption, t in tables.items() %}{% call table(**t) %}{{ caption }}{% endcall %}{% endfor %}
{% for f in figures %}
{% call figure(f.charts, f.alt, f.columns) %}{{ f.caption }}{% endcall %}
{% endfor %}
{% endblock %}"""
LONG = "Matemáticas de quinto grado, administración de primavera " * 3
NAN = np.nan
ITEM = Column("item", "Item")


def page(folder, **given):
    (folder / "page.html.j2").write_text(PAGE)
    context = {"title": "Equating", "subtitle": "", "running_head": "Grade 5", "run_id": "abc123"}
    context |= {"agency": "", "logo": "", "headings": [], "tables": {}, "figures": []}
    return render_html("page.html.j2", context | given, [folder, TEMPLATES])


def figure_of(*marks, columns=1, **settings):
    return Figure("Curves", "Two curves", [Chart("", "x", "y", marks, **settings)], columns)


def panels(figure):
    return [panel for strip in lay_out_figure(figure).strips for panel in strip.panels]


def texts(figure):
    return [text for panel in panels(figure) for text in panel.texts]


def structure(element):
    element = element.get_object()
    if isinstance(element, dict):
        yield element
        for child in element.get("/K", []):
            yield from structure(child)


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    frame = pd.DataFrame({"item": [f"M{i}" for i in range(60)], "b": np.linspace(-1, 1, 60)})
    return page(
        tmp_path_factory.mktemp("report"),
        running_head='Grade 5 "A" </style>',
        headings=["Sample", "Items & forms", "Links"],
        tables={"Items": {"rows": frame, "columns": [ITEM, Column("b", "Difficulty", 2)]}},
        figures=[figure_of(Line("Base", [0, 1], [0, 1]))],
    )


@pytest.fixture(scope="module")
def pdf(html):
    return render_pdf(html)


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (-1.5, 2, "−1.50"),
        (-0.001, 2, "0.00"),
        (np.int64(12480), 0, "12,480"),
        (NAN, 1, "–"),
        (None, 1, "–"),
        (pd.NA, 1, "–"),
        (-np.inf, 1, "−∞"),
    ],
)
def test_numbers_read_as_in_print(value, digits, text):
    assert format_number(value, digits) == text


def test_cells_follow_their_column_and_blank_columns_are_left_out():
    frame = pd.DataFrame({"year": [2025, NAN], "kept": [True, False], "c": NAN, "why": ""})
    columns = [Column("year", "Year", 0, "none", grouped=False), Column("kept", "Kept")]
    columns += [Column("c", "Guessing", 2), Column("why", "Reason")]
    cells = format_cells(frame, columns, emphasis="kept")
    assert cells.rows == [(True, ("2025", "Yes")), (False, ("none", "No"))]


def test_a_table_without_rows_is_one_sentence(tmp_path):
    table = {"rows": pd.DataFrame(), "columns": [ITEM], "empty": "No item was flagged."}
    html = page(tmp_path, tables={"Flags": table})
    assert "<p>No item was flagged.</p>" in html
    assert "<table" not in html


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([2024, 2025], ["2024", "2025"]),
        ([2025], ["2024", "2025", "2026"]),
        ([-0.21, 0.2], ["−0.2", "−0.1", "0.0", "0.1", "0.2"]),
        ([0, 40_000], ["0", "10,000", "20,000", "30,000", "40,000"]),
    ],
)
def test_ticks_are_round(values, labels):
    axis, _ = chart_axes(Chart("", "", "", [Line("", values, values)]))
    assert list(axis.ticks(6).values()) == labels


@pytest.mark.parametrize("values", [[], [NAN, NAN], [0.3, 0.3], [1.0, np.inf], [1e-12, 2e-12]])
def test_degenerate_data_still_draw(tmp_path, values):
    names = ["a", "b"][: len(values)]
    figures = [
        figure_of(Line("a", values, values), Band("b", values, values, values), Rule("c", x=NAN)),
        figure_of(Points("", values, values, names, [True] * len(values)), identity=True),
        figure_of(Intervals("", names, values, values, values)),
    ]
    body = page(tmp_path, figures=figures).partition("<body")[2]
    assert body.count("<figure") == 3
    assert "nan" not in body
    assert "inf" not in body


def test_a_missing_value_breaks_a_line():
    curve = panels(figure_of(Line("", range(5), [1, 2, NAN, 2, 1])))[0].curves[0]
    assert curve.path.count("M") == 2


def test_lines_differ_in_grey_as_well_as_in_colour():
    lines = [Line("", [0, 1], [0, rise]) for rise in range(6)]
    curves = [curve for curve in panels(figure_of(*lines))[0].curves if curve.path]
    assert len({curve.dash for curve in curves}) == len({curve.stroke for curve in curves}) == 6


def test_a_legend_needs_two_labelled_marks():
    base, new = Line("Base", [0, 1], [0, 1]), Line("New", [0, 1], [1, 0])
    assert "Base" not in [text.text for text in texts(figure_of(base))]
    assert "Base" in [text.text for text in texts(figure_of(base, new))]


def test_names_of_crowded_points_stay_apart_and_inside_or_are_counted():
    x = np.linspace(0.9, 1, 20)
    points = Points("", x, x, [f"Item {i}" for i in range(20)], [True] * 20)
    panel = panels(figure_of(points, columns=3, identity=True, x_range=(0, 1)))[0]
    boxes = [
        Box(text.x, text.y - 6, text_width(text.text, SIZE), SIZE)
        for text in panel.texts
        if text.colour == ALERT
    ]
    assert boxes
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(box.right <= panel.plot.right and box.top >= panel.plot.top for box in boxes)
    assert f"No room for {20 - len(boxes)} labels" in [text.text for text in panel.texts]


@pytest.mark.parametrize("columns", [1, 2, 3, 4])
def test_long_labels_stay_within_their_column(columns):
    marks = [Intervals(LONG, [LONG], [1], [0], [2]), Line("X" * 200, [0], [0]), Rule(LONG, x=1)]
    for text in texts(Figure("", "", [Chart(LONG, LONG, LONG, marks)], columns)):
        width = 0 if text.turned else text_width(text.text, SIZE, text.bold)
        left = text.x - width * {"start": 0, "middle": 0.5, "end": 1}[text.anchor]
        assert -0.01 <= left <= TEXT_WIDTH / columns - width + 0.01


def test_a_long_forest_plot_is_split_to_fit_pages():
    names, zeros = [f"M{i}" for i in range(200)], np.zeros(200)
    figure = figure_of(Intervals("", names, zeros, zeros - 1, zeros + 1))
    assert max(strip.height for strip in lay_out_figure(figure).strips) < 640
    assert [text.text for text in texts(figure) if text.text.startswith("M")] == names


def test_users_text_stays_text(tmp_path):
    text = '</style><i>"&'
    table = {"rows": [{"a": text}], "columns": [Column("a", text)], "note": text}
    figure = Figure(text, text, [Chart(text, text, text, [Points(text, [0], [0], [text], [True])])])
    names = dict.fromkeys(["title", "subtitle", "running_head", "run_id", "agency"], text)
    assert "<i>" not in page(
        tmp_path, tables={text: table}, figures=[figure], headings=[text] * 3, **names
    )


def test_two_sections_get_no_contents(tmp_path):
    assert "<nav" not in page(tmp_path, headings=["One", "Two"])


def test_an_earlier_folder_overrides_a_template(tmp_path):
    (tmp_path / "style.css").write_text("h1 { color: teal }")
    assert "teal" in page(tmp_path)


@pytest.mark.parametrize("fault", ["{{ misspelt }}", "{% if %}", "{{ title.__class__ }}"])
def test_a_fault_in_a_template_names_its_line(tmp_path, fault):
    (tmp_path / "own.j2").write_text(f"\n{fault}")
    with pytest.raises(InputError, match=r"own\.j2, line 2"):
        render_html("own.j2", {"title": ""}, [tmp_path])


def test_pages_carry_contents_running_heads_and_repeated_table_headers(pdf):
    reader = PdfReader(io.BytesIO(pdf))
    first, second, third = (" ".join(page.extract_text().split()) for page in reader.pages)
    assert "Items & forms" in first
    assert "Table 1." in second
    for words in ("Difficulty", "Figure 1.", 'Grade 5 "A" </style>', "abc123", "Page 3 of 3"):
        assert words in third
    assert [mark.title for mark in reader.outline[1]][1:] == ["Sample", "Items & forms", "Links"]


def test_the_pdf_is_tagged_and_uses_only_the_packaged_font(pdf):
    reader = PdfReader(io.BytesIO(pdf))
    elements = list(structure(reader.root_object["/StructTreeRoot"]))
    assert (reader.metadata.title, reader.root_object["/Lang"]) == ("Equating", "en")
    assert [e["/Alt"] for e in elements if e.get("/S") == "/Figure"] == ["Two curves"]
    assert sum(e.get("/S") == "/TD" for e in elements) == 60
    for font in reader.pages[0]["/Resources"]["/Font"].values():
        assert "Report-Sans" in font.get_object()["/BaseFont"]


def test_another_process_folder_and_date_give_the_same_bytes(html, pdf, tmp_path):
    script = (
        "import sys; from equate_lib.report.pdf import render_pdf;"
        "sys.stdout.buffer.write(render_pdf(sys.stdin.buffer.read().decode()))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=html.encode(),
        cwd=tmp_path,
        env=os.environ | {"SOURCE_DATE_EPOCH": "86400", "PYTHONHASHSEED": "7"},
        capture_output=True,
        check=True,
    )
    assert done.stdout == pdf


def test_a_page_may_not_load_a_file(tmp_path):
    logo = tmp_path / "logo.svg"
    logo.write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    with pytest.raises(InputError, match=r"logo\.svg"):
        render_pdf(page(tmp_path, logo=logo.as_uri()))


def test_missing_pango_gives_the_install_command(monkeypatch):
    real_import = builtins.__import__

    def without_pango(name, *arguments, **keywords):
        if name == "weasyprint":
            raise OSError("cannot load library")
        return real_import(name, *arguments, **keywords)

    monkeypatch.setattr(builtins, "__import__", without_pango)
    with pytest.raises(InputError, match="apt-get install libpango"):
        render_pdf("")
