"""`equate init`: a commented config with example data."""

import re
from pathlib import Path

from equate_lib import bundled
from equate_lib.commands.scaffold import write_project

EXAMPLE = (
    "config.yaml",
    "config.schema.json",
    "briggs/form1.csv",
    "briggs/form2.csv",
    "briggs/README.md",
)


def main(folder: Path) -> int:
    files = {name: (bundled.ROOT / "config" / name).read_bytes() for name in EXAMPLE}
    # The shipped example repeats a textbook. A real program must start from the safe defaults.
    files["config.yaml"] = re.sub(rb"(?m)^ *conventions:.*\n", b"", files["config.yaml"])
    write_project(folder, files.items())
    return 0
