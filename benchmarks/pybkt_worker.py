"""Times pyBKT on one log. It runs in pyBKT's own environment, and prints JSON as its last line."""

import json
import sys

import pandas as pd
from measure import seconds
from pyBKT.fit import E_step
from pyBKT.models import Model

if not E_step.__file__.endswith((".so", ".pyd")):
    sys.exit("This pyBKT is the pure Python one, which is no fair baseline. Its C++ build is needed.")

table = pd.read_csv(sys.argv[1]).rename(columns={"student": "user_id", "skill": "skill_name"})
table = table.astype({"skill_name": str}).assign(order_id=range(len(table)))
models = []


def fit(data):
    models.append(Model(seed=42))
    models[-1].fit(data=data)


# pyBKT changes the table that it is given, so each run gets a copy.
result = {"fit": seconds(fit, table.copy), "predict": seconds(lambda data: models[-1].predict(data=data), table.copy)}
names = {"prior": "prior", "learns": "learn", "forgets": "forget", "guesses": "guess", "slips": "slip"}
params = models[-1].params().reset_index().pivot(index="skill", columns="param", values="value").astype(float)
print(json.dumps(result | {"params": params.rename(columns=names).reset_index().to_dict("records")}))
