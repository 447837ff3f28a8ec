"""Reading files and tables."""

from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import knowtrace as kt

CLEAN = "student,skill,correct\n007,a+(b)*,1\n7,^c$,0\n007,a+(b)*,-1\n"
ROWS = [("007", "a+(b)*", 1), ("7", "^c$", 0), ("007", "a+(b)*", -1)]


def rows(data, **options):
    return kt.read_log(data, **options).answers["student", "skill", "correct"].rows()


def in_order(data, **options):
    return kt.read_log(data, **options).sequences.rows.tolist()


def one_student(**columns):
    return pl.DataFrame({"student": "s", "skill": "k", "correct": 1, **columns})


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(";1\n", ";1,0\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n7", "\n\N{NO-BREAK SPACE}7"),
        "\n\n" + CLEAN + "\n,,\n",
        CLEAN.replace("student,skill,correct", " User ID,Skill_Name,IS CORRECT "),
        CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",incorrect\n"),
    ],
)
def test_files_as_people_save_them(write, content):
    assert rows(write(content, "log [1].csv")) == ROWS


def test_every_kind_of_table(tmp_path):
    frame = pl.DataFrame(ROWS, ["student", "skill", "correct"], orient="row")
    frame.write_parquet(tmp_path / "log.parquet")
    coded = frame.cast({"student": pl.Categorical, "skill": pl.Enum(["unused", "^c$", "a+(b)*"])})
    pandas = frame.to_pandas()
    for data in (
        frame,
        frame.lazy(),
        coded,
        frame.to_arrow(),
        pandas,
        pandas.astype("category"),
        tmp_path / "log.parquet",
    ):
        assert rows(data) == ROWS
        assert kt.read_log(data).skills.names.to_list() == ["^c$", "a+(b)*"]


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, pa.table])
def test_numbers_as_ids(kind):
    data = kind({"student": [1.0, 2.5, 1e15], "skill": [10, 2**62, -3], "correct": [True, False, True]})
    assert rows(data) == [("1", "10", 1), ("2.5", str(2**62), 0), ("1000000000000000", "-3", 1)]


def test_pandas_columns_of_mixed_types():
    data = pd.DataFrame({"student": [1, "1", 1.0, None], "skill": "k", "correct": pd.array([1, 0, None, 1], "Int8")})
    assert rows(data) == [("1", "k", 1), ("1", "k", 0)]


def test_rows_left_out_are_counted(write):
    log = kt.read_log(write("student,skill,correct,order\n,k,1,1\ns, ,1,2\ns,k,NA,3\ns,k,1,\ns,k,0,5\n"))
    assert (log.summary.rows_read, log.summary.rows_kept, log.answers["row"].to_list()) == (5, 1, [4])
    assert log.summary.left_out == {f"without {what}": 1 for what in ("a student", "a skill", "an outcome", "an order")}
    assert 'Order: column "order"' in repr(log)


@pytest.mark.parametrize(
    ("scores", "words", "options", "expected"),
    [
        ([1, 0.9, 0], 'partial credit .*"0.9" in row 2.*--pass-mark 1', {"pass_mark": 0.9}, [1, 1, 0]),
        ([1, 2, 1], "only 1 and 2.*--outcomes", {"outcomes": {"1": 1, "2": 0}}, [1, 0, 1]),
        ([1, -1, 1], "only 1 and -1.*--outcomes", {"outcomes": {1: 1, -1: 0}}, [1, 0, 1]),
        (["ok", "Bad", "hint"], "not outcomes", {"outcomes": {"OK": 1, "bad": 0, "hint": -1}}, [1, 0, -1]),
        ([100, 40, -1], "--pass-mark 100", {"pass_mark": 50}, [1, 0, -1]),
    ],
)
def test_ambiguous_outcomes_are_refused_with_the_remedy(scores, words, options, expected):
    data = one_student(correct=pl.Series(scores, strict=False))
    with pytest.raises(kt.KnowtraceError, match=words):
        kt.read_log(data)
    assert kt.read_log(data, **options).answers["correct"].to_list() == expected


@pytest.mark.parametrize(
    "order",
    [
        [10, 9, 9, -1],
        [0.5, 0.0, -0.0, -2.5],
        ["10", "9", "9.0", " 1e0"],
        [datetime(2024, 1, day) for day in (3, 2, 2, 1)],
        ["2024-01-02T10:00:00.5", "2024-01-02 10:00:00", "2024-01-02T10:00", "2024-01-02"],
        [
            "2024-01-02T09:00:00-05:00",
            "2024-01-02T12:00:00Z",
            "2024-01-02T13:00:00+01:00",
            "2024-01-02T11:00:00Z",
        ],
        ["1/2/2024 1:00 PM", "1/2/2024 9:00 AM", "1/2/2024 9:00 AM", "12/31/2023 9:00 AM"],
        ["01.02.24", "31.01.24", "31.01.24", "01.01.24"],
        ["1 Feb 2024", "2 January 2024", "02-Jan-2024", "Dec 1, 2023"],
    ],
)
def test_order_is_read_and_ties_keep_the_rows_order(order):
    assert in_order(one_student(timestamp=order)) == in_order(one_student(order=order).to_pandas()) == [3, 1, 2, 0]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1), st.integers(-20, 20)), min_size=1, max_size=400))
def test_grouping_is_a_stable_sort(entries):
    data = pl.DataFrame(entries, ["student", "skill", "order"], orient="row").with_columns(correct=1)
    sequences = kt.read_log(data).sequences
    found = [sequences.rows[a:b].tolist() for a, b in zip(sequences.starts, sequences.starts[1:], strict=False)]
    expected = data.with_row_index().sort("order", "index").group_by("student", "skill").agg("index")["index"]
    assert sorted(found) == sorted(expected.to_list())


@pytest.mark.parametrize(
    ("columns", "words", "options", "expected"),
    [
        ({"when": ["2024-01-02", "2024-01-01"]}, 'dates in "when"', {"order": False}, [0, 1]),
        (
            {"when": [datetime(2024, 1, 2), datetime(2024, 1, 1)]},
            'dates in "when"',
            {"order": "when"},
            [1, 0],
        ),
        ({"time": [12, 3]}, "how long it took", {"order": "time"}, [1, 0]),
        ({"order": ["01/02/2024", "02/01/2024"]}, "could be swapped", {"day_first": True}, [1, 0]),
        ({"order": ["1", "soon"]}, '"soon" in row 2', {"order": False}, [0, 1]),
        (
            {"timestamp": [2, 1], "order_id": [1, 2]},
            "could each be the order",
            {"order": "timestamp"},
            [1, 0],
        ),
    ],
)
def test_doubtful_orders_are_asked_about(columns, words, options, expected):
    with pytest.raises(kt.KnowtraceError, match=words):
        kt.read_log(one_student(**columns))
    assert in_order(one_student(**columns), **options) == expected


def test_steps(write):
    content = "student,skill,correct,step\ns,a,1,x\ns,b,1,x\ns,b,1,x\nt,a,0,x\ns,a,0,\ns,a,1,\n"
    assert kt.read_log(write(content)).summary.left_out == {"repeated": 1}
    with pytest.raises(kt.KnowtraceError, match=r"row 2 and row 8 .*conflict"):
        kt.read_log(write(content + "s,c,0,x\n"))


def test_first_attempts():
    data = one_student(
        item=["a", "a", "b", "b", "b", None, None],
        correct=[1, 0, -1, 0, 1, 1, 1],
        order=[2, 1, 3, 4, 4, 5, 6],
    )
    log = kt.read_log(data, attempts="first")
    assert (log.answers["row"].to_list(), log.summary.left_out) == ([1, 2, 3, 5, 6], {"later tries": 2})
    stepped = one_student(item="a", skill=["j", "k", "j", "m"], step=[1, 1, 2, 2])
    assert kt.read_log(stepped, attempts="first").answers["row"].to_list() == [0, 1]
    with pytest.raises(kt.KnowtraceError, match="item"):
        kt.read_log(data.drop("item"), attempts="first")


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", {}, "is empty"),
        ("student,skill,correct\n", {}, "holds no answers"),
        ("student,topic,correct\ns,k,1\n", {}, 'looks like "skill".*--skill'),
        ("student,skill_id,skill_name,correct\ns,1,k,1\n", {}, "could each be the skill"),
        ("student,skill,correct,correct\ns,k,1,0\n", {}, "could each be the correct"),
        ("student,skill,correct,note\ns,k,1,x\ns,k,0,1,x\n", {}, "row 3 has more cells"),
        (CLEAN, {"student": "studnet"}, 'Did you mean "student"'),
        (CLEAN, {"student": "skill", "skill": "skill"}, "both student and skill"),
        (CLEAN, {"pass_mark": 1, "outcomes": {"1": 1}}, "one of them"),
        (CLEAN, {"outcomes": {"1": 1, "0": 0}}, 'does not mention .*"-1"'),
        (b"PAR1 cut short", {}, "cannot be read"),
        (bytes(range(256)), {}, "not a table"),
    ],
)
def test_bad_files_name_the_cause(write, content, options, words):
    with pytest.raises(kt.KnowtraceError, match=words):
        kt.read_log(write(content), **options)


def test_things_that_are_not_logs(tmp_path):
    for data, words in (
        (tmp_path / "absent.csv", "No such file"),
        (tmp_path, "folder without .parquet"),
        (42, "Expected"),
    ):
        with pytest.raises(kt.KnowtraceError, match=words):
            kt.read_log(data)


def test_an_accent_is_the_same_however_it_is_encoded():
    log = pl.DataFrame({"student": "ana", "skill": ["\u00e9", "e\u0301"], "correct": [1, 0]})
    tracer = kt.Tracer(model := kt.fit(log))
    tracer.observe("ana", "e\u0301", 1)
    assert model.skills == ("\u00e9",) == tuple(row.skill for row in tracer.mastery("ana"))


def test_several_tables_with_awkward_columns(example_model):
    table = pl.DataFrame({"student": "a", "skill": "percentages", "correct": [1, 1], "Correct": 0})
    assert kt.read_log([table, table.clone()], correct="correct").outcomes.tolist() == [1] * 4
    listed = table.with_columns(skill=pl.Series([["percentages", "x"]] * 2), tags=pl.Series([[], []]))
    assert len(kt.read_log([listed, table.with_columns(tags=pl.Series([["x"]] * 2))], correct="correct")) == 6
    assert (
        example_model.predict([listed, table.with_columns(tags=pl.Series([["x"]] * 2))], correct="correct").height == 4
    )
    counted = table.drop("Correct").with_columns(order=pl.Series([1, 2]))
    with pytest.raises(kt.KnowtraceError, match="starts again in each file"):
        kt.read_log([counted, counted.clone()])


def test_lists_of_skills_follow_the_rules_for_ids():
    table = pd.DataFrame({"student": 1, "skill": ["1"] * 150 + [[1.0, float("nan"), 2], pd.NA], "correct": 1})
    for data in table, pl.DataFrame({"student": 1, "skill": [[1.0, float("nan"), 2.0]], "correct": 1}):
        assert kt.read_log(data).skills.names.to_list() == ["1", "2"]
    for skill in [[["a"]]], [[{"id": 1}]], pl.Series([1], dtype=pl.Duration):
        with pytest.raises(kt.KnowtraceError, match="needs text or numbers"):
            kt.read_log(pl.DataFrame({"student": 1, "skill": skill, "correct": 1}))


def test_text_as_people_type_it(write, example_model):
    assert kt.read_log(write('"student", "skill", "correct"\n"a", "frac", 1\n')).skills.names.to_list() == ["frac"]
    assert kt.read_log(write("student;skill;correct;order\na;k;1;1,5\na;k;0;1\n")).order.to_list() == [1.5, 1.0]
    with pytest.raises(kt.KnowtraceError, match="double quote"):
        kt.read_log(write('student\tskill\tcorrect\tnote\na\tk\t1\t"hi\na\tk\t0\tx\na\tk\t1\tsix"\n'))
    path = write("student,skill,correct,section\na,percentages,1,1.1\na,percentages,0,1.10\n")
    assert example_model.predict(path)["section"].to_list() == ["1.1", "1.10"]
    with pytest.raises(kt.KnowtraceError, match="every answer wrong"):
        kt.read_log(path, pass_mark=50)
    assert "right from a score of 0.5" in repr(kt.read_log(path, pass_mark=0.5).summary)
