"""manifest.json: all that an audit needs to repeat a run and to know that it has."""

import json
import platform
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

import equate_lib
from equate_lib.audit.jobs import MANIFEST, WORK, Job
from equate_lib.audit.plan import Plan
from equate_lib.audit.receipts import receipt_of
from equate_lib.errors import InputError

FORMAT = 2


def installed_versions() -> dict[str, str]:
    """Of every library that equate needs, directly or not."""
    versions: dict[str, str] = {}
    waiting = ["equate", "pyreadstat"]
    while waiting:
        name = re.sub(r"[-_.]+", "-", waiting.pop()).lower()
        with suppress(metadata.PackageNotFoundError):
            if name not in versions:
                found = metadata.distribution(name).metadata
                versions[name] = found["Version"]
                needs = (x for x in found.get_all("Requires-Dist") or () if "extra" not in x)
                waiting += [re.split(r"[^\w.-]", x)[0] for x in needs]
    return dict(sorted((versions | {"equate": equate_lib.__version__}).items()))


def this_platform() -> dict[str, str]:
    simd = dict(np.show_config("dicts"))["SIMD Extensions"].get("found", [])  # type: ignore[attr-defined]
    return {
        "system": platform.system(),
        "machine": platform.machine(),
        "libc": " ".join(platform.libc_ver()).strip(),
        "python": platform.python_version(),
        # These decide the last bits: NumPy's vector instructions, and the kernels BLAS chose.
        "processor": " ".join(
            [*simd, *sorted({x.get("architecture") or "" for x in threadpool_info()})]
        ),
    }


def manifest(
    plan: Plan, status: dict[str, str], own: dict[str, str | None], versions: dict[str, str]
) -> dict[str, Any]:
    """`own` has the hashes of the files written along with it."""
    receipts = filter(
        None, (receipt_of(plan.root, job) for job in plan.graph.after if job.rule != "manifest")
    )
    outputs = {
        name: x
        for receipt in receipts
        for name, x in receipt.files.items()
        if not name.startswith(WORK)
    }
    return {
        "product": "equate",
        "format": FORMAT,
        "run_id": plan.run_id(Job("summary")),
        "tests": {
            test: {"status": text, "run_id": plan.run_id(Job("report", test))}
            for test, text in status.items()
        },
        "seed": plan.config.seed,
        "config": plan.config.model_dump(mode="json"),
        "inputs_folder": plan.inputs_folder,
        "inputs": dict(sorted(plan.hashes.items())),
        "outputs": dict(sorted((outputs | own).items())),
        "platform": this_platform(),
        "versions": versions,
    }


def read_manifest(root: Path) -> dict[str, Any]:
    try:
        found = dict(json.loads((root / MANIFEST).read_bytes()))
        version = int(found["format"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{root} has no readable {MANIFEST}, so it is not a finished run. "
            "Give the folder that `equate run` wrote."
        ) from None
    if version > FORMAT:
        raise InputError(
            f"{root} was written by a later equate (format {version}). Upgrade to read it."
        )
    found["format"] = version
    parts = {
        "inputs": dict,
        "outputs": dict,
        "versions": dict,
        "platform": dict,
        "config": dict,
        "inputs_folder": str,
    }
    if lacking := [key for key, kind in parts.items() if not isinstance(found.get(key), kind)]:
        raise InputError(
            f"{root / MANIFEST} is damaged: it has no {lacking[0]}. Restore it from a copy."
        )
    return found
