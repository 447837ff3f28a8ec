"""Containers, encodings, limits, and files that are not logs."""

import gzip
import io
import json
import zipfile
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter
from conftest import model_of

import knowtrace as kt

ROWS = [("Zoë", "décimals – 1", 0, "2024-03-14 10:05:00"), ("007", "a, b", 1, "2024-03-02 09:00:00")]
TABLE = pl.DataFrame(ROWS, ["student", "skill", "correct", "timestamp"], orient="row")
CSV = TABLE.write_csv()
EXPECTED = kt.read_log(TABLE).answers


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "d/m/yy h:mm"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for index, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(index, 0, row)
    return content.getvalue()


def parquet():
    TABLE.write_parquet(content := io.BytesIO())
    return content.getvalue()


SHEET = [["Answers"], [], TABLE.columns, *([*row[:2], bool(row[2]), datetime.fromisoformat(row[3])] for row in ROWS)]
FORMS = {
    "cp1252": CSV.encode("cp1252"),
    "utf-16": TABLE.write_csv(separator="\t").encode("utf-16"),
    "title": "Answers, by student\nskill: all\n\n" + CSV,
    "sep line": "sep=;\n" + TABLE.write_csv(separator=";"),
    "doubled line ends": CSV.replace("\n", "\r\r\n"),
    "no last line end": CSV.rstrip(),
    "quoted": TABLE.write_csv(quote_style="always"),
    "gzip": gzip.compress(CSV.encode("cp1252")),
    "zip": zipped(**{"a/log.csv": CSV, "README.txt": "Hello", "__MACOSX/a/._log.csv": "x"}),
    "parquet": parquet(),
    "json lines": TABLE.write_ndjson(),
    "json": json.dumps(TABLE.to_dicts(), indent=2),
    "xlsx": workbook(notes=[["Read me"]], log=SHEET),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_log(write, form):
    path = write(FORMS[form], "log")
    assert kt.read_log(path).answers.equals(EXPECTED)
    assert kt.read_log(io.BytesIO(path.read_bytes())).answers.equals(EXPECTED)
    assert model_of(**{"a, b": (0.5, 0.1, 0, 0.2, 0.1)}).predict(path)["student"].to_list() == ["Zoë", "007"]


def test_a_latin_1_byte_far_into_a_file(write):
    log = kt.read_log(write(("student,skill,correct\n" + "s,k,1\n" * 300_000 + "s,é,0\n").encode("latin-1")))
    assert log.skills.names.to_list() == ["k", "é"]


@pytest.mark.parametrize("name", ["≥ ÷ ± √", "🙂🙂🙂", "дроби", "分数", "ÄÖÜß", "x²"])
def test_utf_8_is_never_taken_for_something_else(write, name):
    assert kt.read_log(write(f"student,skill,correct\n{name},{name},1\n")).skills.names.to_list() == [name]


def test_an_unusual_encoding_and_separator_can_be_named(write):
    path = write("student skill correct\nЛила дроби 1\n".encode("cp1251"))
    assert kt.read_log(path, encoding="cp1251", separator=" ").answers["skill"].to_list() == ["дроби"]


def test_several_files_are_one_log(write):
    first = write(TABLE[:1].write_csv(), "a.csv")
    second = write(TABLE[1:].select(reversed(TABLE.columns)).rename(str.upper).write_ndjson(), "b.jsonl")
    assert kt.read_log([first, second]).answers.equals(EXPECTED)
    assert kt.fit([first, second]).predict([first, second])["correct"].to_list() == [0, 1]
    for other, words in (
        (first, "twice"),
        (write(TABLE.drop("timestamp").write_csv(), "c.csv"), 'only one of them has a column "timestamp"'),
        (write(CSV.replace(",1,", ",0.5,"), "d.csv"), "row 3 of .*d.csv"),
    ):
        with pytest.raises(kt.KnowtraceError, match=words):
            kt.read_log([first, other])


def test_standard_input_and_inspect(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress((CSV + ",k,1,\n").encode("utf-16")))))
    facts = dict(pl.read_csv(io.StringIO(run("inspect", "-")[1])).rows())
    assert (facts["file"], facts["order column"], facts["right"]) == ("CSV, utf-16", "timestamp", "1")
    assert [facts[f"rows {what}"] for what in ("read", "kept", "left out: without a student")] == ["3", "2", "1"]


BAD = {
    "empty": (b"", "is empty"),
    "header": (CSV.splitlines()[0], "only a header"),
    "cut row": (CSV[:-25], "cut short"),
    "cut quote": (CSV[:-26], "cut short"),
    "cut gzip": (FORMS["gzip"][:-12], "cut short"),
    "cut zip": (FORMS["xlsx"][:-200], "cut short"),
    "cut parquet": (parquet()[:-20], "cut short"),
    "cut json": (FORMS["json lines"][:-9], "cut short"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
    "old excel": (b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as"),
    "prose": ("Dear all\nHere is the log.\n", "no header"),
    "column": (TABLE.drop("correct").write_csv(), "--correct"),
    "model": ('{\n  "format": "knowtrace-model",\n  "version": 1\n}', "is a model file"),
    "two sheets": (workbook(a=SHEET, b=SHEET), "--sheet"),
    "long line": (CSV + "x" * (2 << 20), "1 MiB"),
    "wide": ("student,skill,correct" + ",x" * 20_000 + "\n", "10,000"),
    "gzip bomb": (gzip.compress(bytes(80 << 20)), "200 times"),
    "zip bomb": (zipped(**{"log.csv": bytes(80 << 20)}), "200 times"),
    "sparse sheet": (workbook(a={0: ["x"], 1_000_000: [None] * 16_000 + ["y"]}), "cells"),
}


@pytest.mark.parametrize("kind", BAD)
def test_what_is_no_log_gets_one_paragraph(run, write, kind):
    code, output, messages = run("fit", write(BAD[kind][0], "log"))
    assert (code, output, messages.count("\n")) == (2, "", 1) and BAD[kind][1] in messages
