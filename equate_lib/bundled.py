"""Where the Snakefile, the workflow, the templates and the example lie."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside the package; a checkout has them beside it.
ROOT = PACKAGE / "pipeline" if (PACKAGE / "pipeline" / "Snakefile").is_file() else PACKAGE.parent
SNAKEFILE = ROOT / "Snakefile"
RULES = ROOT / "workflow" / "rules"
PROFILES = ROOT / "profiles"
SCRIPTS = ROOT / "workflow" / "scripts"
TEMPLATES = ROOT / "reports" / "templates"
