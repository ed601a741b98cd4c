"""Stores pyequate's conversions of the second form of the chain to the first.

Run it in this folder after generate.R, with pyequate installed.
"""

import numpy as np
import pandas as pd
import pyequate

ANCHORS = [f"I{number:02}" for number in range(9, 17)]
RAW = np.arange(17)


def totals(form):
    responses = pd.read_csv(f"chain_form{form}.csv", index_col="id")
    return pd.DataFrame({"total": responses.sum(axis=1), "anchor": responses[ANCHORS].sum(axis=1)})


new, base = totals(2), totals(1)
scores = (new["total"], base["total"], new["anchor"], base["anchor"])
joint = [pyequate.joint_distribution(x, "total", "anchor", RAW, range(9)) for x in (new, base)]
tables = []
for weight in (0.5, 1):
    conversions = {
        "tucker": pyequate.Tucker(*scores, RAW, weight),
        "levine": pyequate.LevineOS(*scores, RAW, weight),
        "levine_true": pyequate.LevineTS(*scores, RAW),
        "chained_linear": pyequate.chained(*scores, 0, 16, 0, 8, "linear"),
        "frequency_estimation": pyequate.fe(*joint, 0, 16, weight),
        "chained_equipercentile": pyequate.chained(*scores, 0, 16, 0, 8, "eq"),
    }
    equated = {method: table.iloc[:, 1].to_numpy() for method, table in conversions.items()}
    tables.append(pd.DataFrame({"new_weight": weight, "raw": RAW, **equated}))
pd.concat(tables).to_csv("classical.csv", index=False, float_format="%.8g")
