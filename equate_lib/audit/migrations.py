"""How a run folder of an earlier format is repeated, and what in it later releases corrected."""

from typing import Any

import pandas as pd

# The defaults of format 1, where they are no longer the defaults.
FORMAT_1 = {
    "conventions": "textbook",
    "linking": {"hold_slope": "any_unit"},
    "scoring": {"min_items": 1, "extrapolate": True},
}
CORRECTED_SINCE_1 = (
    "Corrected since format 1, and not compared: csem, the rows of raw scores that weights make "
    "unattainable, and the theta and scale score of the extreme rows in such a table."
)


def defaults_then(format: int) -> dict[str, Any]:
    """Keys of a test, as a config that did not state them had them under this format."""
    return FORMAT_1 if format == 1 else {}


def corrected(table: str, then: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
    """A format 1 table without its unattainable raw scores, which are those that `now` lacks.

    The rule for extreme scores leaned on their unattainable neighbours, so in a table that had any
    those rows take today's theta and scale score. Their level must still be the same.
    """
    if table not in ("score_table", "conversion") or then.empty or now.empty:
        return then
    keys = ["form", "version", "raw"]
    old_rows, new_rows = (pd.MultiIndex.from_frame(frame[keys]) for frame in (then, now))
    in_both = then["form"].isin(now["form"])
    unattainable = in_both & ~old_rows.isin(new_rows)
    result = then[~unattainable].copy()
    if table == "score_table":
        extreme = result["form"].isin(then["form"][unattainable]) & (result["rule"] != "")
        today = now.set_index(keys).reindex(pd.MultiIndex.from_frame(result[keys][extreme]))
        result.loc[extreme, ["theta", "scale_score"]] = today[["theta", "scale_score"]].to_numpy()
    return result
