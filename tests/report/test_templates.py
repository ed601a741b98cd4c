"""An agency's own templates, and tables that must fit the page."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from harness import run_config, write_config
from test_report_toolkit import ITEM, LONG, page
from test_reports import troubled_forms

from equate_lib import bundled
from equate_lib.errors import InputError
from equate_lib.report.context import report_context
from equate_lib.report.pdf import lay_out_pages
from equate_lib.report.render import render_html
from equate_lib.report.results import Results
from equate_lib.report.summary import summary_context
from equate_lib.report.tables import Column
from equate_lib.runner import store
from equate_lib.runner.plan import Plan

EARLIER = Path(__file__).with_name("earlier_templates")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    config = write_config(folder, **troubled_forms())
    root = run_config(config, folder / "out").root
    tables = {}
    for path in root.glob("private/work/tests/t/tables/*.json"):
        tables |= store.load_json(path)
    return Results("t", Plan.of(config, root).config, tables, {}, "abc123")


def document(results, folder, name="report"):
    if name == "report":
        context = report_context(results)
    else:
        context = summary_context(results.program, {results.name: results}, {})
    frame = {"agency": "", "logo": "", "run_id": "abc123"}
    return render_html(f"{name}.html.j2", frame | context, [folder, bundled.TEMPLATES])


def write(folder, name, text):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)


def body(html):
    return html[html.index("<main>") : html.index("</footer>")]


def headings(html):
    return re.findall(r"<h2.*?>(.*?)</h2>", html)


def test_the_documented_override_replaces_one_section_and_no_other(results, tmp_path):
    before = document(results, tmp_path)
    guide = (bundled.ROOT / "docs" / "templates.md").read_text()
    write(tmp_path, "sections/dif.html.j2", re.search(r"```jinja\n(.*?)```", guide, re.DOTALL)[1])
    after = document(results, tmp_path)
    assert "The bias committee will see" in after
    assert headings(after) == [
        "Fairness review" if text.startswith("Differential") else text for text in headings(before)
    ]


def test_a_misspelt_section_is_refused(results, tmp_path):
    write(tmp_path, "sections/anchor.html.j2", "<h2>Ours</h2>")
    with pytest.raises(InputError, match=r"anchor\.html\.j2.*anchors\.html\.j2"):
        document(results, tmp_path)


@pytest.mark.parametrize(
    "fault",
    [
        "{{ dif.n_itmes }}",
        "{% if dif.n_itmes is known %}{% endif %}",
        "{{ dif.n_itmes | number(1) }}",
        "{{ finding[0].link.slope | plain }}",
        "{{ dif.n_itmes | joined }}",
        '{% call table(dif.counts, [Column("frm", "Form")]) %}Ours{% endcall %}',
        '{% call table(dif.cuonts, [Column("form", "Form")]) %}Ours{% endcall %}',
    ],
)
def test_an_unknown_name_stops_the_report_at_the_agencys_line(results, tmp_path, fault):
    write(tmp_path, "sections/dif.html.j2", '{% from "macros.html.j2" import table %}\n' + fault)
    with pytest.raises(InputError, match=r"sections/dif\.html\.j2, line 2"):
        document(results, tmp_path)


@pytest.mark.parametrize("name", ["report", "summary"])
@pytest.mark.parametrize("file", ["style.css", "base.html.j2", "chart.svg.j2"])
def test_an_earlier_versions_look_still_gives_the_whole_document(results, tmp_path, file, name):
    def words(html):
        return re.sub(r"<[^>]*>", " ", body(html)).split()

    built_in = document(results, tmp_path, name)
    shutil.copy(EARLIER / file, tmp_path)
    assert words(document(results, tmp_path, name)) == words(built_in)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("report", ["report.html.j2"]),
        ("report", ["macros.html.j2"]),
        ("report", ["macros.html.j2", "report.html.j2"]),
        ("summary", ["summary.html.j2"]),
        ("summary", ["macros.html.j2"]),
        ("summary", ["macros.html.j2", "summary.html.j2"]),
    ],
)
def test_an_earlier_versions_content_is_refused_with_the_remedy(results, tmp_path, name, files):
    for file in files:
        shutil.copy(EARLIER / file, tmp_path)
    with pytest.raises(InputError, match=rf"are {', '.join(files)}\. docs/templates.md.*afresh"):
        document(results, tmp_path, name)


def test_names_from_the_data_stay_text_in_every_section(results, tmp_path):
    name = "<i>&"
    renamed = {"I05": f"{name}5", "I02": f"{name}2", "F": f"{name}F"}
    tables = {key: table.replace(renamed) for key, table in results.tables.items()}
    html = body(document(replace(results, tables=tables), tmp_path))
    assert "&lt;i&gt;&amp;5" in html
    assert "<i>" not in html
    assert "&amp;lt;" not in html


def boxes(box):
    yield box
    for child in getattr(box, "children", ()):
        yield from boxes(child)


def assert_fits(html):
    """No text passes its cell, and no cell the page's margin."""
    cells = 0
    for sheet in lay_out_pages(html).pages:
        area = sheet._page_box
        for cell in boxes(area):
            if type(cell).__name__ == "TableCellBox":
                cells += 1
                right = cell.border_box_x() + cell.border_width()
                assert right <= area.content_box_x() + area.width + 1
                texts = [box for box in boxes(cell) if hasattr(box, "text")]
                assert all(text.position_x + text.width <= right for text in texts)
    assert cells


def numbers(count, heading="b"):
    return [Column("b", heading, 3)] * count


@pytest.mark.parametrize("style", ["built-in", "earlier"])
def test_wide_tables_fit_the_page(tmp_path, style):
    if style == "earlier":
        shutil.copy(EARLIER / "style.css", tmp_path)
    shapes = {
        "A long id": ("X" * 300, 2, numbers(1)),
        "Wide letters": ("MATH_GRADE_WWW", 2, numbers(12)),
        "More wide letters": ("MATH_GRADE_05_WWWW", 2, numbers(13)),
        "Wide letters in even columns": ("W" * 10, 25, numbers(7)),
        "Many parameters": ("M1", 2, numbers(24)),
        "Long names": (LONG, 2, numbers(11, "Approaching expectations, %")),
        "Long words in headings": ("M1", 2, numbers(8, "Leistungsanforderungsstufe")),
    }
    tables = {
        caption: {
            "rows": pd.DataFrame({"item": [item] * rows, "b": -1.0, "bold": True}),
            "columns": [ITEM, *columns],
            "emphasis": "bold",
        }
        for caption, (item, rows, columns) in shapes.items()
    }
    assert_fits(page(tmp_path, tables=tables))


def test_a_summary_of_thirty_long_titles_fits_the_page(results, tmp_path):
    test = results.config.model_copy(update={"title": LONG})
    program = results.program.model_copy(update={"tests": {f"t{k}": test for k in range(30)}})
    each = {name: replace(results, name=name, program=program) for name in program.tests}
    del each["t7"]
    context = summary_context(program, each, {"t7": [f"Row {k} has 'Ann'." for k in range(7)]})
    frame = {"agency": "", "logo": "", "run_id": "abc123"}
    html = render_html("summary.html.j2", frame | context, [bundled.TEMPLATES])
    assert_fits(html[: html.index("<nav")])
    assert "The command lists 2 more problems." in html
    assert "Ann" not in body(html)
