"""The state example on a one-node Slurm of the test's own, on loopback.

Run it as root with EQUATE_TEST_SLURM=1, after installing Debian's slurmctld, slurmd, slurm-client
and munge, and equate's slurm extra.
"""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
from harness import command, files, simulated

pytestmark = pytest.mark.skipif(
    not os.environ.get("EQUATE_TEST_SLURM"), reason="set EQUATE_TEST_SLURM=1 to start a Slurm"
)

CONFIG = """\
ClusterName=equate
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


@pytest.fixture
def slurm(tmp_path):
    """The environment in which Slurm's commands reach this cluster."""
    folder = tmp_path / "slurm"
    folder.mkdir()
    config = folder / "slurm.conf"
    config.write_text(CONFIG.format(host=socket.gethostname().split(".")[0], folder=folder))
    # The executor drops SLURM_CONF from the jobs' environment, so each command gets it back.
    for name in ("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun"):
        (folder / name).write_text(f'#!/bin/sh\nSLURM_CONF={config} exec {shutil.which(name)} "$@"')
        (folder / name).chmod(0o700)
    (folder / "munge.key").write_bytes(os.urandom(128))
    munge = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket"]
    munge += [f"--{x}-file={folder}/munge.{x}" for x in ("key", "pid", "seed")]
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}
    with ExitStack() as daemons:
        for daemon in (munge, ["slurmctld", "-D", "-f", config], ["slurmd", "-D", "-f", config]):
            process = daemons.enter_context(subprocess.Popen(daemon, cwd=folder))
            daemons.callback(process.terminate)
            time.sleep(2)
        assert "idle" in subprocess.check_output(["sinfo"], env=environment, text=True)
        yield environment


def test_slurm_gives_the_same_files_as_one_machine(slurm, tmp_path):
    config = simulated(tmp_path / "state", "--example", "state")
    assert command("run", config, "--out", tmp_path / "here").returncode == 0
    done = command(
        "run", config, "--out", tmp_path / "there", "--profile", "slurm", env=slurm, timeout=1500
    )
    assert done.returncode == 0, done.stderr
    assert files(tmp_path / "there") == files(tmp_path / "here")
    assert subprocess.check_output(["squeue", "--noheader", "--states=completed"], env=slurm)
