"""IRT equating for testing programs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from equate_lib.errors import EquateError, EstimationError, InputError

if TYPE_CHECKING:
    from equate_lib.api.calibration import Calibration, calibrate
    from equate_lib.api.linking import LinkResult, link
    from equate_lib.api.parameters import read_parameters
    from equate_lib.api.scoring import abilities, convert

__version__ = "0.4.0"
__all__ = [
    "Calibration",
    "EquateError",
    "EstimationError",
    "InputError",
    "LinkResult",
    "abilities",
    "calibrate",
    "convert",
    "link",
    "read_parameters",
]
_MODULES = {
    "Calibration": "calibration",
    "calibrate": "calibration",
    "LinkResult": "linking",
    "link": "linking",
    "read_parameters": "parameters",
    "abilities": "scoring",
    "convert": "scoring",
}


def __getattr__(name: str) -> Any:
    """Imports the numerical code on first use, so that `equate --help` answers at once."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"equate_lib.api.{_MODULES[name]}"), name)
