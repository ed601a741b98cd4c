"""IRT equating for testing programs."""

from typing import TYPE_CHECKING, Any

from equate_lib.errors import EquateError, EstimationError, InputError

if TYPE_CHECKING:
    from equate_lib.api import Calibration, LinkResult, abilities, calibrate, convert, link

__version__ = "0.2.0"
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
]


def __getattr__(name: str) -> Any:
    """Imports the numerical code on first use, so that `equate --help` answers at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from equate_lib import api

    return getattr(api, name)
