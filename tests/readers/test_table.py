import csv
import gzip
import io
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from equate_lib.errors import InputError
from equate_lib.readers import files, limits
from equate_lib.readers.files import read_text
from equate_lib.readers.table import fold, is_blank, number, read_fixed_width, read_table

CLEAN = "id,name,q1\n007,José,1\n008,Zoë,\n009,Al,0\n"
ROWS = [line.split(",") for line in CLEAN.splitlines()]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
TYPED = {"id": ["007", "008", "009"], "name": ["José", "Zoë", "Al"], "q1": [1.0, None, 0.0]}
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def write(content, name="t.csv"):
        path = folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def refusal(read, *args, **options):
    with pytest.raises(InputError) as caught:
        read(*args, **options)
    return str(caught.value)


def test_fold_ignores_case_spacing_and_unicode_form():
    assert fold(" E\u0301LÈVE\u00a0 Id ") == fold("élève id")


def test_numbers_are_read_as_people_type_them():
    typed = [" 1,5", "−2", ".5", "1.", "+1E-2"]
    assert [number(text) for text in typed] == [1.5, -2, 0.5, 1, 0.01]
    for text in ["", ".", "1_0", "nan", "inf", "1e999", "1,234.5", "1 2", "A"]:
        assert number(text) is None


def test_only_the_usual_spellings_are_blank():
    assert all(map(is_blank, ["", " ", "na", "N/A", "#N/A", "NaN", "Null", " . "]))
    assert not any(map(is_blank, ["0", "N", "-", "None"]))


AS_SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.strip(),
    "Ctrl-Z": CLEAN + "\x1a",
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Grade 4; spring\n\n" + CLEAN,
    "padded title": "Grade 4,,\n,,\n" + CLEAN,
    "title with commas": "Math, grade 4, spring, final\n" + CLEAN,
    "metadata holding a header's name": "ID,4711\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty rows of another width": CLEAN.replace("\n", "\n \n,,,,\n"),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing separators on some rows": CLEAN.replace("0\n", "0,,\n"),
    "leading empty column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + '","'.join(row) + '"\n' for row in ROWS),
    "spaces around quotes": "".join('"' + '" , "'.join(row) + '"\n' for row in ROWS),
}


@pytest.mark.parametrize("expect", [(), ["ID"]])
@pytest.mark.parametrize("way", AS_SAVED)
def test_a_file_reads_the_same_however_it_was_saved(save, way, expect):
    assert read_table(save(AS_SAVED[way]), expect=expect).records() == RECORDS


def test_a_header_is_found_as_low_as_row_100(save):
    titles = "Grade 4; spring\n" + "Mathematics\n" * 98
    assert read_table(save(titles + CLEAN), expect=["id"]).records() == RECORDS


def test_decimal_commas_are_not_taken_for_separators(save):
    table = read_table(save("item;a;b\nI1;1,2;0,5\nI2;0,8;-1,5\n"))
    assert table.text("b").to_pylist() == ["0,5", "-1,5"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("length", [0, 11_000_000])
def test_one_accent_at_the_very_end_is_decoded(save, encoding, length):
    text = "1,0\n" * (length // 4) + "é"
    assert read_text(save(text.encode(encoding)))[-1] == "é"


def test_utf8_that_looks_unlike_prose_is_still_utf8(save):
    assert read_text(save("title\r\n000AAéA\r\n")) == "title\n000AAéA\n"


def test_bytes_of_no_promised_encoding_are_refused(save):
    assert "not text in UTF-8" in refusal(read_text, save("id,name\n1,Łódź ť\n".encode("cp1250")))


def test_a_separator_that_the_titles_hide_can_be_declared(save):
    content = "Math, grade 4, spring\n" * 3 + "id;q\nS1;1\n"
    assert "'sep=;'" in refusal(read_table, save(content), expect=["id"])
    assert read_table(save("sep=;\n" + content), expect=["id"]).names == ("id", "q")


def test_an_open_quote_is_placed_in_a_file_of_many_blocks(save):
    content = "id,q\n" + "a,1\n" * 200 + 'b,"1\n' + "c,0\n" * 800_000
    assert "row 202: a quote is not closed" in refusal(read_table, save(content))


def test_labels_are_those_of_the_rows_that_are_kept(save):
    labels, indices = read_table(save("id,q\n,   \na,1\nb,0\n,  \n")).distinct("q")
    assert (labels, list(indices)) == (["1", "0"], [0, 1])


def test_a_header_one_name_short_is_not_skipped_as_a_title(save):
    assert "no header" in refusal(read_table, save("id,q\na,1,0\nb,0,1\n"))


def test_unnamed_row_numbers_are_kept_under_an_empty_name(save):
    assert read_table(save('"","id"\n"1","a"\n'), expect=["id"]).names == ("", "id")


@pytest.mark.parametrize("gap", ["", " "])
def test_row_numbers_count_titles_and_empty_rows(save, gap):
    table = read_table(save(f"sep=,\nTitle\n\nid,q\na,1\n{gap}\n,\nb,0\n"), expect=["id"])
    assert [table.row_number(index) for index in range(len(table))] == [5, 8]


def test_headers_are_found_whatever_their_case(save):
    table = read_table(save(" Student  ID ,q\na,1\n"))
    assert (table.find("student id"), table.find("other")) == ("Student  ID", None)
    assert "no column other" in refusal(table.text, "other")


def test_a_file_of_many_blocks_keeps_its_rows_in_order(save):
    scores = np.random.default_rng(1).choice(["0", "1", ""], 150_000).tolist()
    table = read_table(save("id,q\n" + "".join(f"{n},{s}\n" for n, s in enumerate(scores))))
    labels, indices = table.distinct("q")
    assert np.array(labels)[indices].tolist() == scores


BAD = {
    "": "is empty",
    " \n,,\n": "is empty",
    "id,q": "no rows",
    'id,q\n"",""\n': "no rows",
    "id,Q 1,q  1\nSECRET,1,0\n": "columns 2, 3: the header Q 1 is repeated",
    "id,,q\nSECRET,1,0\n": "column 2: there is data, first in row 2",
    "id,q\nSECRET,1,0\nb,1,0\n": "column 3: there is data",
    "id,q,r\na,1,0\n\nSECRET,1": "row 4: 2 cells under 3 headers",
    "id,q\nSECRET,1,0\na,1\nb,1\nc,1\n": "row 2: 3 cells under 2 headers",
    'id,q\na,1\nSECRET,"1': "row 3: a quote is not closed",
    'id,q\nSECRET,"1\nb,0\n': "row 2: a quote is not closed",
    'id,q\nSECRET,"1\nb,"0\nc,1\n': "row 2: a quote is not closed",
    "SECRET,1\nb,0\n": "no header with any of these names: id",
    'id,q,r\nSECRET,"1,0\nb,0,1\n': "row 2: a quote is not closed",
    "id,q\nSECRET,1\n\0\0\0": "not text",
}


@pytest.mark.parametrize("content", BAD)
def test_a_fault_is_placed_without_quoting_a_student(save, content):
    message = refusal(read_table, save(content), expect=["id"], label="Form A")
    assert message.startswith("Form A")
    assert BAD[content] in message
    assert "SECRET" not in message


def test_faults_are_reported_together_but_not_without_end(save):
    assert len(refusal(read_table, save("id,q,q,\na,1,0,1\n")).splitlines()) == 2
    assert len(refusal(read_table, save("id,q\n" + "a\n" * 500), expect=["id"]).splitlines()) == 11


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    assert "not found" in refusal(read_table, tmp_path / "absent.xlsx")
    assert "is a folder" in refusal(read_text, tmp_path)


@pytest.mark.parametrize(
    "suffix", [".csv", ".gz", ".xlsx", ".xls", ".ods", ".parquet", ".sav", ".sas7bdat", ".xpt"]
)
def test_junk_is_refused_under_any_suffix(save, suffix):
    junk = np.random.default_rng(1).bytes(2000)
    assert refusal(read_table, save(junk, "junk" + suffix)).startswith("junk" + suffix)


@pytest.mark.parametrize("held", [10, 1000])
def test_gzip_reads_as_the_text_inside(save, monkeypatch, held):
    monkeypatch.setattr(files, "_HELD_ON_TRUST_BYTES", held)
    assert read_table(save(gzip.compress(CLEAN.encode()), "t.csv.GZ")).records() == RECORDS


def test_cut_off_containers_are_refused(save):
    assert "cut off" in refusal(read_table, save(gzip.compress(CLEAN.encode())[:-9], "t.gz"))
    assert "cut off" in refusal(read_table, save(workbook(data=ROWS)[:-200], "t.xlsx"))


def test_content_that_expands_without_end_is_refused(save):
    block = b"1,0\n" * 250_000
    assert "expands" in refusal(read_table, save(gzip.compress(block) * 5000, "t.gz"))
    path = save(workbook(data=ROWS), "t.xlsx")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", block * 17)
    assert "expands" in refusal(read_table, path)


def test_limits_are_stated_when_passed(save, monkeypatch):
    wide = ",".join(map(str, range(limits.MAX_COLUMNS + 1))) + "\n"
    assert "5,001 columns" in refusal(read_table, save(wide * 2))
    assert "in one line" in refusal(read_table, save("x" * (limits.MAX_LINE_BYTES + 1)))
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    assert "3 rows, and the limit is 2" in refusal(read_table, save(CLEAN))


def test_a_workbook_reads_as_the_text_file_does(save):
    rows = [[], ["Title"], ROWS[0], [], *zip(*TYPED.values(), strict=True)]
    path = save(workbook(notes=[["Read me"]], data=[[None, *row] for row in rows]), "t.xlsx")
    table = read_table(path, expect=["id"])
    assert (table.records(), table.row_number(0)) == (RECORDS, 5)


def test_a_choice_of_sheets_is_left_to_the_user(save):
    path = save(workbook(fall=ROWS[:2], spring=ROWS), "t.xlsx")
    assert "fall, spring" in refusal(read_table, path, expect=["id"])
    assert "no sheet winter" in refusal(read_table, path, sheet="winter")
    assert read_table(path, sheet="Spring").records() == RECORDS


def test_a_failed_formula_is_not_a_blank(save):
    table = read_table(save(workbook(data=[["id", "q"], [1, "#REF!"]]), "t.xlsx"))
    assert table.records() == [{"id": "1", "q": "#REF!"}]


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused(save):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    path = save(b"", "t.xlsx")
    book.save(path)
    assert "limit" in refusal(read_table, path)


def test_parquet_reads_as_the_text_file_does(save):
    path = save(b"", "t.parquet")
    pyarrow.parquet.write_table(pa.table(TYPED), path)
    assert read_table(path).records() == RECORDS
    assert "no header" in refusal(read_table, path, expect=["student"])
    pyarrow.parquet.write_table(pa.table({"id": [123456789012.0], "q": [float("nan")]}), path)
    assert read_table(path).records() == [{"id": "123456789012", "q": ""}]
    pyarrow.parquet.write_table(pa.table({"id": [[1]]}), path)
    assert "column id" in refusal(read_table, path)


def test_spss_and_sas_keep_codes_declared_missing(save):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = pa.table(TYPED).to_pandas()
    sav, xpt = save(b"", "t.sav"), save(b"", "t.xpt")
    pyreadstat.write_sav(frame, sav, missing_ranges={"q1": [0]})
    pyreadstat.write_xport(frame, xpt)
    assert read_table(sav).records() == read_table(xpt).records() == RECORDS


def test_spss_without_its_library_names_the_extra(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    assert "spss-sas" in refusal(read_table, save("x", "t.sav"))


def test_a_string_of_the_wrong_length_is_refused_with_its_row(save):
    table = read_table(save("id,s\na,ABC  \nb,ABCD\nc,AB\nd,\n"))
    too_long, too_short = refusal(table.split, "s", ["x", "y", "z"]).splitlines()
    assert "row 3: the string has length 4 where 3" in too_long
    assert "row 4: the string has length 2 where 3" in too_short
    assert "is repeated" in refusal(table.split, "s", ["x", "y", "ID"])


@pytest.mark.parametrize("content", ["aAB \nbA\ncABC\n", "aABC\nbA"])
def test_a_short_fixed_width_line_is_refused_unless_spaces_were_stripped(save, content):
    assert "row 2:" in refusal(read_fixed_width, save(content), {"id": (1, 1), "s": (2, 4)})


def test_fixed_width_positions_must_be_in_order(save):
    message = refusal(read_fixed_width, save("abc\n"), {"id": (0, 1), "s": (3, 2)})
    assert len(message.splitlines()) == 2


@seeded
@given(
    cells=st.lists(
        st.lists(st.text('01A é,;|\t"\n', max_size=4), min_size=2, max_size=2), min_size=1
    ),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_delimited_cells_survive_a_round_trip(save, cells, separator, ending, encoding, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([["id", "x", "y"], *([f"0{n}", *row] for n, row in enumerate(cells))])
    table = read_table(save(text.getvalue().encode(encoding)), expect=["id"])
    for at, name in enumerate("xy"):
        labels, indices = table.distinct(name)
        written = [row[at].strip() for row in cells]
        assert [labels[index] for index in indices] == table.text(name).to_pylist() == written
        assert set(labels) == set(written)
    assert table.row_number(len(cells) - 1) == len(cells) + 1


@seeded
@given(st.lists(st.text("AB é", min_size=4, max_size=4), min_size=1), st.booleans())
def test_response_strings_keep_their_positions(save, strings, strip):
    lines = [f"{n:03}{string}" for n, string in enumerate(strings)]
    fixed = "title\n" + "".join((line.rstrip() if strip else line) + "\r\n" for line in lines)
    delimited = "id,s\n" + "".join(f"{line[:3]},{line[3:]}\n" for line in lines)
    for table in (
        read_fixed_width(save(fixed), {"id": (1, 3), "s": (4, 7)}, skip=1),
        read_table(save(delimited), expect=["id"]),
    ):
        records = table.split("s", "wxyz").records()
        assert ["".join(cell or " " for cell in row.values()) for row in records] == lines


@seeded
@given(st.text('id1,; "\r\n\t', max_size=30), st.sampled_from([(), ("id",)]))
def test_any_text_is_read_or_plainly_refused(save, text, expect):
    try:
        table = read_table(save(text), expect=expect)
    except InputError as error:
        assert str(error).startswith("t.csv")
    else:
        assert len(table.records()) == len(table) > 0
