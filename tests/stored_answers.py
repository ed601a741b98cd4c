"""Other programs' stored answers. The README of each folder says where they come from."""

from pathlib import Path

import pandas as pd

REFERENCE = Path(__file__).with_name("data") / "reference"
BRIGGS, MIXED, NOMINAL, SIMULATED = (
    REFERENCE / name for name in ("briggs", "mixed_format", "nominal", "simulated")
)
BRIGGS_FORMS = Path(__file__).parents[1] / "config" / "briggs"


def read(folder, name):
    return pd.read_csv(folder / f"{name}.csv", dtype={"item": str})


def responses(folder, name):
    return read(folder, name).set_index("id")
