"""`equate verify`: checks a run's hashes, repeats it in a fresh folder, and compares."""

from pathlib import Path
from tempfile import TemporaryDirectory

from equate_lib.audit.archive import StoredRun, unpack
from equate_lib.audit.comparison import compare_folders
from equate_lib.audit.manifest import read_manifest
from equate_lib.audit.migrations import CORRECTED_SINCE_1, defaults_then
from equate_lib.commands.engine import Invocation, execute
from equate_lib.errors import listing
from equate_lib.runner.layout import CONFIG_COPY, MANIFEST, VERSIONS
from equate_lib.runner.plan import Plan

# Processors differ in the last bits of exp and of matrix products, which leaves about 1e-6.
TOLERANCE = 1e-4


def main(run: Path, inputs: Path | None, cores: int | None) -> int:
    # The folder is its owner's alone, since the rerun writes student records.
    with TemporaryDirectory(prefix="equate-") as name:
        scratch = Path(name)
        custody = (
            unpack(run, scratch / "archive", inputs) if run.is_file() else StoredRun.of(run, inputs)
        )
        if changes := custody.changes():
            print(*changes, "Different: the files do not match the manifest.", sep="\n")
            return 1
        print(
            (
                f"{len(custody.inputs)} inputs and {len(custody.outputs)} outputs match the "
                "manifest. Running again."
            ),
            flush=True,
        )
        plan = Plan.of(
            custody.root / CONFIG_COPY,
            scratch / "rerun",
            custody.locator(scratch / "look"),
            defaults_then(custody.manifest["format"]),
        )
        status = execute(plan, Invocation(cores, quiet=True))
        if status == 3 or not (plan.root / MANIFEST).exists():
            return status
        return _verdict(custody, plan.root)


def _verdict(custody: StoredRun, rerun: Path) -> int:
    then, now = custody.manifest, read_manifest(rerun)
    moved = [
        f"{key} was {then[part].get(key, 'absent')} and is now {now[part].get(key, 'absent')}."
        for part in ("platform", "versions")
        for key in sorted(then[part].keys() | now[part].keys())
        if then[part].get(key) != now[part].get(key)
    ]
    for line in moved:
        print(line)
    failed = [test for test, x in now["tests"].items() if x["status"] == "failed"]
    if lost := [test for test in failed if f"{test}/report.pdf" in then["outputs"]]:
        print(f"Different: {listing(lost)} ran then and fails now.")
        return 1
    names = sorted((then["outputs"].keys() | now["outputs"].keys()) - {VERSIONS})
    differing = [name for name in names if then["outputs"].get(name) != now["outputs"].get(name)]
    if not differing:
        print("Identical: the rerun's outputs are the same, byte for byte.")
        return 0
    print(
        f"{len(differing)} of {len(names)} outputs differ in their bytes: {listing(differing, 12)}."
    )
    if format_1 := then["format"] == 1:
        print("The run has format 1, and was repeated under the defaults of that time.")
        print(CORRECTED_SINCE_1)
    comparison = compare_folders(custody.root, rerun, TOLERANCE, first_is_format_1=format_1)
    print(*comparison.lines, sep="\n")
    if comparison.differs:
        print("Different: the rerun does not give the same results.")
        return 1
    # The same code on the same kind of machine repeats every byte, so nothing excuses this.
    if (
        not moved
        and then.get("run_id") == now["run_id"]
        and any(name.endswith(".csv") for name in differing)
    ):
        print("Different: the platform and the versions are the same, yet the tables are not.")
        return 1
    print(
        "Within tolerance, same score tables: constants, parameters and thetas agree within "
        f"{TOLERANCE:g}."
    )
    return 0
