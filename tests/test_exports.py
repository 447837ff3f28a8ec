"""Exports as their systems write them. The small ones here are made up, in the same shapes."""

import pandas as pd
import polars as pl
import pytest
from conftest import model_of

import knowtrace as kt

P = (0.36, 0.1, 0, 0.3, 0.05)


def tsv(text):
    return text.lstrip("\n").replace("|", "\t")


def entries(log):
    assert log.summary.rows_kept == log.answers["row"].n_unique()
    return log.answers["row", "skill", "correct"].rows()


ASSISTMENTS = """order_id,user_id,problem_id,original,correct,skill_id,skill_name,answer_text
12,7,100,1,1,1,Área,"3,5"
11,7,101,1,0,1,Área,
13,7,102,0,1,1,Área,
12,7,100,1,1,37,,"3,5"
11,7,101,1,0,1,Área,
14,7,103,1,1,,,
15,7,104,1,0,1_37,Área,
"""


def test_assistments(write):
    path = write(ASSISTMENTS.encode("latin-1"))
    log = kt.read_log(path)
    assert entries(log) == [(0, "Área", 1), (1, "Área", 0), (3, "37", 1), (6, "Área", 0), (6, "37", 0)]
    assert (log.summary.format, log.summary.left_out) == (
        "ASSISTments",
        {"without a skill": 1, "scaffolding": 1, "repeated": 1},
    )
    assert entries(kt.read_log(pd.read_csv(path, encoding="latin-1"))) == entries(log)
    assert len(kt.read_log(path, scaffolding=True)) == 6
    assert kt.read_log(path, skill="skill_id").skills.names.to_list() == ["1", "37"]
    found = model_of(**{"Área": P}).predict(path)
    assert found["p_correct"].is_null().to_list() == [False, False, True, False, True, True, False]
    assert found["known_before"][1] == 0.36 and found["p_correct"][0] == found["p_correct"][3]


KDD = tsv("""
Row|Anon Student Id|Problem Hierarchy|Problem Name|Step Name|First Transaction Time|Correct First Attempt|KC(Default)
1|s|Unit 1|P1|5" wide|2006-10-26 09:52:30.0|1|a~~b
2|s|Unit 1|P1|=x|2006-10-26 09:53:30.0|0|
3|s|Unit 2|P1|5" wide|2006-10-26 09:54:30.0|0|b~~b
""")


def test_kdd_cup(write, run):
    log = kt.read_log(path := write(KDD))
    assert entries(log) == [(0, "a", 1), (0, "b", 1), (2, "b", 0)]
    assert log.answers["item"].unique().sort().to_list() == ['Unit 1 | P1 | 5" wide', 'Unit 2 | P1 | 5" wide']
    model = model_of(a=P, b=(0.5, 0.1, 0, 0.1, 0.1))
    found = model.predict(path)
    assert found["p_correct", "known_before", "known_after", "seen"].row(0) == (pytest.approx(0.517), None, None, True)
    assert found["known_before"][2] == pytest.approx(0.91) and found["seen"][1] is None
    assert model.predict(found.to_pandas())["known_before"].isna().to_list() == [True, True, False]
    assert kt.evaluate(model, path).overall["answers"][0] == 2
    model.save("m.json")
    for name in "out.csv", "out.tsv", "out.jsonl":
        run("predict", "m.json", path, "-o", name)
        assert kt.read_log(name).answers.equals(log.answers)


STUDENT_STEP = tsv("""
Row|Sample|Anon Student Id|Problem Name|Problem View|Step Name|First Transaction Time|First Attempt|KC(Fine)|KC(Coarse)
1|All Data|s|P|1|x|2007-05-18 20:21:07|hint|a~~b|c
2|All Data|s|P|1|y|2007-05-18 20:20:00|study|a|c
3|All Data|s|P|2|x|2007-05-18 20:22:00|correct|.|c
4|All Data|s|P|2|y|2007-05-18 20:23:00|unknown|a|c
5|Morning|s|P|1|x|2007-05-18 20:21:07|hint|a~~b|c
""")


def test_datashop_student_steps(write):
    with pytest.raises(kt.KnowtraceError, match=r'"Fine" and "Coarse".*--skill'):
        kt.read_log(path := write(STUDENT_STEP))
    log = kt.read_log(path, skill="Fine")
    assert entries(log) == entries(kt.read_log(path, skill="KC (Fine)")) == [(0, "a", 0), (0, "b", 0), (1, "a", -1)]
    assert log.summary.left_out == {"without a skill": 1, "without an outcome": 1, "repeated": 1}
    assert log.sequences.outcomes.tolist() == [-1, 0, 0]
    assert kt.fit(log).mastery(path)["skill"].to_list() == ["a", "b"]
    assert kt.read_log(write(STUDENT_STEP.replace("Coarse", "Default"))).skills.names.to_list() == ["c"]


TRANSACTIONS = tsv("""
Anon Student Id|Time|Level (Unit)|Problem Name|Step Name|Attempt At Step|Outcome|Input|KC (Default)|KC (Default)|KC (Z)
s|2007-05-22 21:10:42|u|P|x|1|HINT|"so|a|b|z
s|2007-05-22 21:10:44|u|P|x|2|CORRECT||a|b|z
s|2007-05-22 21:10:45|u|P|||||||
s|2007-05-22 21:10:46|u|P|y|1|STUDY|||b|z
s|2007-05-22 21:10:47|u|P|z|1|CORRECT|no"|"a, too"||z
""")


def test_datashop_transactions(write):
    log = kt.read_log(write(TRANSACTIONS))
    assert entries(log) == [(0, "a", 0), (0, "b", 0), (3, "b", -1), (4, "a, too", 1)]
    assert log.summary.left_out == {"without a skill": 1, "later attempts": 1}


def test_hmm_scalable_and_pybkt(write):
    log = kt.read_log(write(tsv("2|s|p1|a~b\n1|s|p2|b\n1|s|p3|.\n.|s|p4|a\n")))
    assert (log.summary.format, entries(log)) == ("hmm-scalable", [(0, "a", 0), (0, "b", 0), (1, "b", 1), (3, "a", -1)])
    log = kt.read_log(write("order_id,user_id,skill_name,correct\n2,s,a,1\n1,s,a,0\n1,s,a,0\n"))
    assert (log.summary.format, log.sequences.outcomes.tolist()) == ("pyBKT", [0, 0, 1])


def test_several_skills_in_a_plain_table():
    lists = {"student": ["s"] * 3, "skills": [["a", "b~~c"], [], ["a"]], "correct": [1, 1, 0]}
    expected = [(0, "a", 1), (0, "b~~c", 1), (2, "a", 0)]
    assert entries(kt.read_log(pl.DataFrame(lists))) == entries(kt.read_log(pd.DataFrame(lists))) == expected
    texts = pl.DataFrame(lists | {"skills": ["a; b~~c", ";", "a"], "step": [None, None, 1]})
    assert entries(log := kt.read_log(texts, skill_separator=";")) == expected
    assert log.leaders.tolist() == [0, 0, 2]


def sizes(log):
    return len(log), log.answers.select("student", "step").n_unique(), len(log.skills.names)


def test_the_real_assistments_sample(data):
    log = kt.read_log(path := data / "exports" / "assistments_2009_sample.csv")
    assert (log.summary.rows_read, log.summary.left_out) == (
        1887,
        {"without a skill": 338, "scaffolding": 73, "repeated": 1},
    )
    assert sizes(log)[:2] == (1475, 1137)
    whole = kt.read_log(path, scaffolding=True)
    assert (*sizes(whole), len(whole.students.names)) == (1548, 1210, 74, 15)


def test_the_real_kdd_sample(data):
    log = kt.read_log(data / "exports" / "kdd_cup_2010_sample.tsv")
    assert (log.summary.rows_read, log.summary.left_out) == (18_220, {"without a skill": 3519})
    assert sizes(log) == (15_007, 14_701, 184)


def test_the_real_forget_se_log(data):
    path, options = data / "exports" / "forget_se.csv", {"skill": "sequence_id", "order": "log_id"}
    with pytest.raises(kt.KnowtraceError, match=r"partial credit.*728 more"):
        kt.read_log(path, **options)
    assert kt.read_log(path, pass_mark=1, **options).summary.rows_kept == 10_873
