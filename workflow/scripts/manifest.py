"""Records the run for an audit."""

import json

from equate_lib.audit.archive import LOCATION
from equate_lib.audit.jobs import CONFIG_COPY, MANIFEST, VERSIONS
from equate_lib.audit.manifest import installed_versions, manifest
from equate_lib.audit.plan import file_hash
from equate_lib.audit.task import Task


def main(task: Task) -> None:
    versions = installed_versions()
    # equate is installed from its own checkout or wheel, so pip must not be sent to find it.
    pins = [f"{'# ' * (name == 'equate')}{name}=={version}\n" for name, version in versions.items()]
    task.open(VERSIONS).write_bytes("".join(pins).encode())
    task.open(CONFIG_COPY).write_bytes(task.plan.config_file)
    task.open(LOCATION).write_bytes(bytes(task.plan.locate.folder))
    own = {name: file_hash(task.open(name)) for name in (CONFIG_COPY, VERSIONS)}
    record = manifest(task.plan, task.load("summary")["status"], own, versions)
    task.open(MANIFEST).write_bytes(
        json.dumps(record, indent=1, ensure_ascii=False).encode() + b"\n"
    )
