"""Which program wrote a parameter file, going by its content."""

import re

from equate_lib.errors import InputError
from equate_lib.ingest.parameters import flexmirt, mirt, parscale
from equate_lib.ingest.parameters.source import (
    AS_TABLE,
    ITEM_HEADERS,
    Source,
    unsupported,
)
from equate_lib.ingest.parameters.winsteps_measures import is_ifile, is_winsteps_text
from equate_lib.ingest.parameters.winsteps_steps import refuse_isfile
from equate_lib.models.tables import parameter_columns
from equate_lib.readers.header import NoHeaderError
from equate_lib.readers.table import fold

_IRTPRO = re.compile(r"\s*[^\t\n]+(\t *\d+){3}(\t *\d)?\t *-?\d*\.\d")
_BILOG = re.compile(r"^.{16}([ \d-]{4}\.\d{5}){13}", re.MULTILINE)
_PFILE = re.compile(r'[\s"]*; *PERSON\b')


def refuse_look_alikes(source: Source) -> None:
    """Name the files that share a suffix or a layout with one that can be read."""
    text = source.preview
    if _IRTPRO.match(text) and not flexmirt.ROW.match(text.lstrip()):
        raise unsupported(source.label, "an IRTPRO -prm.txt file")
    if _BILOG.search(text):
        raise unsupported(source.label, "a BILOG-MG .PAR file")
    if _PFILE.match(text):
        raise InputError(f"{source.label} is a Winsteps PFILE, of students. Give the IFILE.")
    refuse_isfile(text, source.label)


def recognise(source: Source) -> str:
    text = source.preview
    if flexmirt.ROW.match(text.lstrip()):
        return "flexmirt"
    if any(parscale.TEST_LINE.match(line) for line in text.split("\n", 5)[:5]):
        return "parscale"
    if is_winsteps_text(text):
        return "winsteps"
    try:
        columns = [fold(name) for name in source.table.names]
    except NoHeaderError:
        columns = []
    if mirt.is_mirt(columns):
        return "mirt"
    if set(ITEM_HEADERS) & set(columns) and parameter_columns(columns):
        return "table"
    if is_ifile(columns):
        return "winsteps"
    raise InputError(
        f"{source.label}: its content does not show which program wrote it. Add `format` beside "
        f"`file` in the config: flexmirt, parscale, winsteps or mirt. Otherwise: {AS_TABLE}"
    )
