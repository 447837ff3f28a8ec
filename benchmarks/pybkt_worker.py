"""Times one job of pyBKT's on one log. It runs in pyBKT's own environment, and prints JSON as its last line."""

import json
import sys
import time

import pandas as pd
from measure import seconds
from pyBKT.fit import E_step
from pyBKT.models import Model, Roster

if not E_step.__file__.endswith((".so", ".pyd")):
    sys.exit("This pyBKT is the pure Python one, which is no fair baseline. Its C++ build is needed.")


def read(path):
    table = pd.read_csv(path).rename(columns={"student": "user_id", "skill": "skill_name"})
    return table.astype({"skill_name": str}).assign(order_id=range(len(table)))


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def plain(table):
    models = []

    def fit(data):
        models.append(Model(seed=42))
        models[-1].fit(data=data)

    # pyBKT changes the table that it is given, so each run gets a copy.
    result = {
        "fit": seconds(fit, table.copy),
        "predict": seconds(lambda data: models[-1].predict(data=data), table.copy),
    }
    names = {"prior": "prior", "learns": "learn", "forgets": "forget", "guesses": "guess", "slips": "slip"}
    params = models[-1].params().reset_index().pivot(index="skill", columns="param", values="value").astype(float)
    return result | {"params": params.rename(columns=names).reset_index().to_dict("records")}


def folds(table):
    # It cannot deal folds from a skill with fewer students than folds.
    table = table[table.groupby("skill_name")["user_id"].transform("nunique") >= 5]
    return {"seconds": once(lambda: Model(seed=42).crossvalidate(data=table.copy(), folds=5))}


def variant(table, test, option, column):
    model = Model(seed=42)
    taken = once(lambda: model.fit(data=table.copy(), **{option: column}))
    # It fails on a log that lacks some of its classes, so the training students are predicted too.
    held = read(test).assign(user_id=lambda rows: -1 - rows["user_id"], order_id=lambda rows: rows.index + len(table))
    predicted = model.predict(data=pd.concat([table, held], ignore_index=True)).sort_values("order_id")
    return {"fit": taken, "chances": predicted["correct_predictions"].tolist()[len(table) :]}


def roster(table):
    (model := Model(seed=42)).fit(data=table)
    students = Roster(list(range(100)), skill := table["skill_name"][0], model=model)
    return {"seconds": once(lambda: [students.update_state(skill, n % 100, n % 3 % 2) for n in range(1000)]) / 1000}


job, log, *more = sys.argv[1:]
print(json.dumps({"plain": plain, "folds": folds, "variant": variant, "roster": roster}[job](read(log), *more)))
