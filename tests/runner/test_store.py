"""What passes between rules comes back as it was, and runs no code."""

import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from harness import draw_items

from equate_lib.runner import store


def test_values_come_back_exactly(tmp_path):
    items = draw_items(["3pl", "nrm", "pcm"] * 10, np.random.default_rng(1))
    plain = {("a", 1): frozenset({"x", "y"}), "b": [None, True, -np.inf, 0.1 + 0.2, "é\n"]}
    frame = pd.DataFrame(
        {
            "text": ["007", None, "=1"],
            "flag": [True, False, True],
            "some": pd.Series([True, np.nan, False], dtype=object),
            "count": [1, 2, 3],
            "value": [1 / 3, np.nan, 1e-300],
        }
    )
    codes = np.arange(120, dtype=np.int8).reshape(3, 40).T
    parts = {"items": items, "plain": plain, "frames": [frame, frame[:0]], "codes": codes}
    store.save_npz(tmp_path / "x.npz", parts)
    found = store.Stored(tmp_path / "x.npz")
    assert list(found) == list(parts)
    assert (found["items"].layout, found["plain"]) == (items.layout, plain)
    assert (found["items"].values == items.values).all()
    for ours, theirs in zip(found["frames"], parts["frames"], strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert (found["codes"] == codes).all()
    assert (found["codes"].dtype, found["codes"].flags.f_contiguous) == (np.int8, True)


def test_ids_keep_their_forms_and_their_zeros(tmp_path):
    ids = {
        "new": pa.array(["007", "8"]),
        "empty": pa.array([], pa.string()),
        "old": pa.array(["9"]),
    }
    store.save_ids(tmp_path / "ids.parquet", ids)
    assert store.load_ids(tmp_path / "ids.parquet") == ids


@pytest.mark.parametrize(
    "kind", ["os.system", "equate_lib.__main__.main", "equate_lib.cli.main", "equate_lib.cli.Path"]
)
def test_only_the_packages_own_dataclasses_are_made(tmp_path, kind):
    (tmp_path / "x.json").write_text(json.dumps({"kind": kind, "value": {}}))
    with pytest.raises(ValueError, match="not a kind of value"):
        store.load_json(tmp_path / "x.json")


def test_a_pickle_inside_an_npz_is_refused(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "x.npz", "w") as archive,
        archive.open("parts.npy", "w") as part,
    ):
        np.save(part, np.array([{}], object))
    with pytest.raises(ValueError, match="pickle"):
        store.Stored(tmp_path / "x.npz")
