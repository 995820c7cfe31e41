import io
import zipfile
from contextlib import nullcontext

import openpyxl
import pytest
import xlwt

from avowal.errors import InputError
from avowal.formats.tables.manifest import Manifest
from avowal.formats.tables.paths import PathResolver
from avowal.formats.tables.reader import parse_table, read_table

EXPECTED = [("Well, yes", -1.5), ("café", 2.0)]


def read_ratings(path):
    return read_table(path, ["transcript", "rating"]).parse_rows(
        lambda row: (row.require_text("transcript"), row.require_number("rating"))
    )


@pytest.mark.parametrize(
    "text",
    [
        'transcript,rating\n"Well, yes",-1.5\ncafé,2\n',
        '\ufeff Transcript , RATING\r\n"Well, yes", -1.5\r\n\r\ncafé,+2\r\n,\r\n',
        "transcript;rating\nWell, yes;-1,5\ncafé;2,0",
        "My ratings\n\nrating\tnote\ttranscript\n\u22121.5\t\tWell, yes\n2\tx\tcafé\n",
        'transcript,rating\n"Well, yes",-1.5\ntranscript,rating\ncafé,2\n',
    ],
)
def test_delimited_dialects_give_the_same_rows(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    assert read_ratings(tmp_path / "table.csv") == EXPECTED


def test_xlsx_with_title_row_is_parsed(tmp_path):
    workbook = openpyxl.Workbook()
    second_sheet = workbook.create_sheet()
    for row in [["A title"], [], ["Transcript", "Rating"], *EXPECTED]:
        second_sheet.append(row)
    workbook.save(tmp_path / "table.xlsx")
    assert read_ratings(tmp_path / "table.xlsx") == EXPECTED


def test_every_bad_row_is_listed_by_its_line(tmp_path):
    (tmp_path / "table.csv").write_text('transcript,rating\n"two\nlines",1\n,2\nfine,nan\nWell, yes,1\nfine,1.234,5\n')
    with pytest.raises(InputError) as error:
        read_ratings(tmp_path / "table.csv")
    lines = error.value.detail.splitlines()[1:]
    assert [line.split(":")[0].strip() for line in lines] == ["line 4", "line 5", "line 6", "line 7"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"transcript,rating\n", "no rows"),
        (b"transcript,score\nyes,1\n", "no column named rating"),
        (b"transcript,rating,Rating\nyes,1,2\n", "two columns"),
        ("transcript,rating\ncafé,1\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_unusable_table_names_the_cause(tmp_path, content, cause):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_ratings(tmp_path / "table.csv")


def test_windows_path_resolves_relative_to_the_table(tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips" / "a.wav").touch()
    assert PathResolver(tmp_path, []).resolve(r".\clips\a.wav") == tmp_path / "clips" / "a.wav"


def test_unbalanced_quote_loses_no_row(tmp_path):
    lines = ["audio,text,n", 'a,"He said,1', "b,plain,2", 'c,"two\nlines, quoted",3', 'd,"No" he said,4', 'e,"So,5']
    (tmp_path / "t.csv").write_text("\n".join(lines))
    rows = read_table(tmp_path / "t.csv", ["audio"]).rows
    assert [(row.line, row.require_text("audio"), row.require_number("n")) for row in rows] == [
        (2, "a", 1), (3, "b", 2), (4, "c", 3), (6, "d", 4), (7, "e", 5)
    ]  # fmt: skip


@pytest.mark.parametrize("separator", ["\t", ",", ", "])
def test_quotation_across_rows_does_not_merge_them(separator):
    rows = [("path", "sentence", "votes"), ("a", '"I doubt it.', "2"), ("b", "So.", "2"), ("c", 'Maybe."', "3")]
    table = parse_table("\n".join(map(separator.join, rows)).encode(), "table", ["path"])
    assert [tuple(row.values) for row in table.rows] == rows[1:]


def test_multi_line_cell_with_commas_stays_one_cell():
    [row] = parse_table(b'audio,text\na.wav,"Well\nyes, I do"\n', "table", ["audio"]).rows
    assert row.get_text("text") == "Well\nyes, I do"


def test_only_unquoted_missing_markers_are_empty():
    [row] = parse_table(b'a,b,c,d,e\nNA,"NA",#N/A,"say ""NA""",NaN\n', "table", ["a"]).rows
    assert [row.get_text(column) for column in "abcde"] == ["", "NA", "", 'say "NA"', ""]


def test_different_windows_paths_never_resolve_to_one_file(tmp_path):
    paths = [r"C:\data\spk1\a.wav", r"C:\data\spk2\a.wav", r"C:\data\spk2\b.wav"]
    (tmp_path / "spk1").mkdir()
    for name in ("spk1/a.wav", "a.wav", "b.wav"):
        (tmp_path / name).touch()
    resolver = PathResolver(tmp_path, paths)
    assert [resolver.resolve(path) for path in paths[::2]] == [tmp_path / "spk1/a.wav", tmp_path / "b.wav"]
    with pytest.raises(InputError, match="matches another row's path"):
        resolver.resolve(paths[1])


@pytest.mark.parametrize(
    ("column", "suggestion"),
    [("propositions", "proposition"), ("Transcipt", "transcript"), ("chanel", "channel"), ("proportion", None)],
)
def test_misspelled_optional_column_is_refused(tmp_path, column, suggestion):
    (tmp_path / "t.csv").write_text(f"audio,{column}\na.wav,1\n")
    with pytest.raises(InputError, match=f"{column} and none named {suggestion}") if suggestion else nullcontext():
        Manifest(tmp_path / "t.csv", "audio", [], ["transcript", "proposition"], None)


def test_dates_in_a_start_column_are_not_positions(tmp_path):
    (tmp_path / "t.csv").write_text("audio,start,end\nt.csv,2026-05-01 10:00,2026-05-01 10:05\n")
    manifest = Manifest(tmp_path / "t.csv", "audio", [], [], None)
    assert not manifest.read_segment(manifest.table.rows[0])[1].has_range


def build_xlsx(sheets):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for name, (is_visible, identifier) in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "visible" if is_visible else "hidden"
        sheet.append(["id"])
        sheet.cell(2, 1, identifier).number_format = "000"
        sheet.cell(50_000, 16_000, " ")
    workbook.save(content)
    return content.getvalue()


def build_xls(sheets):
    workbook, content = xlwt.Workbook(), io.BytesIO()
    for name, (is_visible, identifier) in sheets.items():
        sheet = workbook.add_sheet(name)
        sheet.visibility = int(not is_visible)
        sheet.write(0, 0, "id")
        sheet.write(1, 0, identifier, xlwt.easyxf(num_format_str="000"))
        sheet.write(65_535, 255, " ")
    workbook.save(content)
    return content.getvalue()


def build_ods(sheets):
    names = {"o": "office", "t": "table", "s": "style", "x": "text"}
    namespaces = " ".join(
        f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for key, name in names.items()
    )
    tables = "".join(
        f'<t:table t:name="{name}" t:style-name="{is_visible}">'
        "<t:table-row><t:table-cell><x:p>id</x:p></t:table-cell></t:table-row>"
        f'<t:table-row><t:table-cell o:value="{identifier}"><x:p>{identifier:03}</x:p></t:table-cell></t:table-row>'
        '<t:table-row t:number-rows-repeated="1048574"><t:table-cell t:number-columns-repeated="16384"/></t:table-row>'
        "</t:table>"
        for name, (is_visible, identifier) in sheets.items()
    )
    style = '<s:style s:name="False"><s:table-properties t:display="false"/></s:style>'
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        body = f"<o:body><o:spreadsheet>{tables}</o:spreadsheet></o:body>"
        archive.writestr("content.xml", f"<o:document-content {namespaces}>{style}{body}</o:document-content>")
    return content.getvalue()


@pytest.mark.parametrize("build_workbook", [build_xlsx, pytest.param(build_xls, marks=pytest.mark.slow), build_ods])
def test_workbook_sheets_leading_zeros_and_stray_cells(build_workbook):
    def read_identifiers(sheets, sheet=None):
        return [row.get_text("id") for row in parse_table(build_workbook(sheets), "book", ["id"], sheet).rows]

    assert read_identifiers({"Old": (False, 1), "May": (True, 7)}) == ["007"]
    assert read_identifiers({"May": (True, 7), "June": (True, 8)}, "june") == ["008"]
    with pytest.raises(InputError, match=r"May, June.*--sheet"):
        read_identifiers({"May": (True, 7), "June": (True, 8)})


def test_workbook_over_the_size_limit_is_refused():
    with pytest.raises(InputError, match="unpacks to more than"):
        parse_table(build_xlsx({"May": (True, 7)}), "book", ["id"], max_bytes=100_000)
