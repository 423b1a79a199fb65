import csv
import io
import random
from collections import Counter

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coding.ingest import code_tables
from coding.ingest.code_files import BadRow, CodeRow, UnreadableCodeFile, read_code_file
from retrieval.scheme import official_scheme

KNEE, CHEST, HAND = "1121-120-942-700", "1123-127-500-000", "1121-4a0-414-700"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("codes") / "upload"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_code_file(path, official_scheme()))

    return read


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet(f"List {len(book.sheetnames)}")
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def pairs(rows):
    return [(row.name, row.code) if isinstance(row, CodeRow) else row for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        f"file,code\na 1,{KNEE}\nb,{HAND}",
        f"\ufeffFile ; IRMA Code\r\n\r\na 1 ; {KNEE}\r\n;\r\nb;{HAND.upper()}\r\n",
        f"Image code list\nMay, 2009\n\ncode\tnote\timage_id\n{KNEE}\tx, y; z\ta 1\n{HAND}\t\\N\tb\n",
        f'sep=;\rimage_id;file;code\r7;"a 1";{KNEE.replace("-", "")}\r8;b;"{HAND}"\r',
        f"a 1,{KNEE}\nb,{HAND}\n",
        f"Image Id;Irma Code;Old Code ;New Code \na 1;{KNEE};;\nb;{HAND};;\n",
        f"Bild;Kode\na 1;{KNEE}\nb;{HAND}\n",
        f"Image code list\n   a 1 {KNEE}\n     b {HAND.replace('-', ' ')}\n",
        f"file   code\na 1    {KNEE}\nb      {HAND}\n",
        f'file,code,note\na 1,{KNEE},"two\nlines"\nfile,code,note\n# done\nc,,\nb,{HAND}\n',
        f"file\tcode\na 1\t{KNEE}\nb\t{HAND}\n".encode("utf-16"),
        f"file;code;note\na 1;{KNEE};Müller\nb;{HAND};\n".encode("cp1252"),
        workbook([["Codes"], [], [None, "FILE", "Code"], [None, "a 1", 1121120942700], [None, "b", HAND, "note"]]),
        workbook([["Read me"]], [["a 1", KNEE], ["b", HAND]]),
    ],
    ids=range(14),
)
def test_a_list_reads_the_same_however_it_was_saved(read, content):
    assert pairs(read(content)) == [("a 1", KNEE), ("b", HAND)]


def test_every_field_is_read_with_its_line(read):
    rows = read("title\n\nfile,patient,finding,regions,code\n'=a.png,P 7,  Benign ,Body|head neck,\\N\nb,,,none,\n")
    assert rows == [
        CodeRow(4, "=a.png", None, "benign", "head-neck|body", "P 7"),
        CodeRow(5, "b", None, None, "", None),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,1121-120-94z-700,,", "anatomy axis"),
        ("a,1.12112E+12,,", "rounded by a spreadsheet"),
        (f"1.23457E+15,{KNEE},,", "rounded by a spreadsheet"),
        (f",{KNEE},,", "names no file"),
        (f"a;{KNEE}", "ends too soon"),
        ("a,,mass, left,body", "slipped"),
        (f"a,,{'x' * 201},", "longer than 200"),
        ("a,,,torso", "not a region"),
        (f"Schädel,{KNEE},,", "not UTF-8"),
    ],
)
def test_a_bad_row_gets_its_line_and_cause_and_the_rest_is_read(read, row, cause):
    bad, good = read(f"file,code,finding,regions\n{row}\nb,{CHEST},,\n".encode("cp1252"))
    assert (bad.line, good.line, good.code) == (2, 3, CHEST)
    assert cause in bad.reason


@pytest.mark.parametrize("first", ["a.png,1121-12", "a,1121-120-942-70", "12,1121"])
def test_a_bad_first_row_is_not_taken_for_a_title(read, first):
    assert [(type(row), row.line) for row in read(f"{first}\nb,{KNEE}\n")] == [(BadRow, 1), (CodeRow, 2)]


def test_a_workbooks_numbers_are_names_and_codes_unless_they_were_rounded(read):
    good, rounded = read(workbook([["file", "code"], [3145.0, 1121120942700.0], [3146, 1.12112e12]]))
    assert (good.name, good.code) == ("3145", KNEE)
    assert "rounded" in rounded.reason


def test_whole_numbers_lose_the_point_that_a_data_frame_gave_them(read):
    assert read("file,code,patient\n3145.0,1121120942700.0,12.0\n") == [CodeRow(2, "3145", KNEE, None, None, "12")]


def test_a_number_with_an_exponent_is_read_if_it_has_all_its_digits(read):
    assert read(f"file,code,patient\n3.145E+03,{KNEE},7E+00\n") == [CodeRow(2, "3145", KNEE, None, None, "7")]


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("file,code\na,T12 lat", "T12 lat"),
        ("file,class\na,3", "3"),
        ("path,body_part,view\na,knee,lat", "knee lat"),
        ('file,label\na,"knee\n lat"', "knee lat"),
        ("file,code\na,knee, lat", None),
        ("file,label\na,1121-120-94z-700", None),
        ("file,code\na,71020", None),
    ],
)
def test_words_are_a_label_and_a_mistyped_code_is_not(read, content, label):
    [row] = read(content)
    assert row.label == label if label else isinstance(row, BadRow)


def test_a_second_sheet_of_codes_is_not_passed_over_in_silence(read):
    first, notice = read(workbook([["file", "code"], ["a", KNEE]], [["file", "code"], ["b", HAND]]))
    assert first.name == "a"
    assert "'List 2'" in notice.reason


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n \n", "empty"),
        ("file,code\n", "no row"),
        (f"patient,code\n12,{KNEE}\n", "a column 'file'"),
        (f"file,code,Code\na,{KNEE},{HAND}\n", "two columns"),
        (f'file,code,note\na,{KNEE},"open\nb,{HAND},\n', "line 2 opens a quotation mark"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (b"\xd0\xcf\x11\xe0" + bytes(60), "xls"),
        (workbook([["file", "code"], ["a", KNEE]])[:900], "damaged"),
        ("x" * (code_tables.MAX_LINE + 1), "longer than"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(UnreadableCodeFile, match=cause):
        read(content)


@pytest.mark.parametrize(("module", "limit"), [(code_tables, "MAX_ROWS"), (code_tables, "MAX_BYTES")])
def test_a_file_past_a_limit_is_refused(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(UnreadableCodeFile, match="split it"):
        read(f"a,{KNEE}\n" * 4)


@given(
    st.lists(
        st.tuples(st.from_regex(r"[a-zé0-9][a-zé0-9 ,;|\"/]{0,9}\.png", fullmatch=True), st.sampled_from([KNEE, HAND])),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([[], [["file", "code"]], [["A title"], [], ["IMAGE_ID", "Irma_Code"]]]),
    st.sampled_from([str, str.upper, lambda code: code.replace("-", "")]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_was_written_is_read_back(read, rows, delimiter, top, spell, newline, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=newline).writerows(top + [(n, spell(c)) for n, c in rows])
    found = read(text.getvalue().encode(encoding))
    assert pairs(found) == rows
    assert found[-1].line == len(top) + len(rows)


@pytest.mark.parametrize("whole", [f"file,code\na,{KNEE}\nb,{HAND}\n".encode(), workbook([["a", KNEE]])], ids="tx")
def test_a_damaged_file_gives_valid_codes_or_a_reason(read, whole):
    chance, outcomes = random.Random(3), Counter()
    for _ in range(80):
        damaged = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        try:
            codes = [row.code for row in read(bytes(damaged)) if isinstance(row, CodeRow)]
            assert codes == [official_scheme().parse(code) for code in codes]
            outcomes["read"] += 1
        except UnreadableCodeFile:
            outcomes["refused"] += 1
    assert outcomes["read"] and outcomes["refused"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{number:7} {code}\n"),
        (
            "image_id;irma_code;05_class;05_irma_code_submask;06_class;06_irma_code;07_irma_code;08_irma_code\r\n",
            "{number};{code};52;11-1-72-4;\\N;\\N;\\N;{code}\r\n",
        ),
    ],
    ids=["2007", "2009"],
)
def test_a_list_in_the_layout_of_imageclef_is_read_whole(header, row, tmp_path):
    codes = ["1121-127-700-500", "1121-117-720-452", "1121-115-710-400"]
    listed = [(str(number), codes[number % 3]) for number in range(1880, 13_000)]
    (path := tmp_path / "train").write_text(header + "".join(row.format(number=n, code=code) for n, code in listed))
    assert pairs(list(read_code_file(path, official_scheme()))) == listed
