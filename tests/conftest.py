import gc
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "reference").is_dir():
        pytest.skip("the outside reference data are not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def reference(shared):
    return shared / "reference"


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """As in the workflow's workers. Parallel tests would otherwise fight over the cores."""
    with threadpool_limits(1):
        yield


def pytest_collection_finish():
    """The libraries are loaded by now, and need not be searched for garbage again and again."""
    gc.freeze()
    gc.set_threshold(50_000)
