"""The real schedulers that scripts/sge-up.sh and scripts/slurm-up.sh start, and ways to make trouble for them."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import ENVIRONMENT, ROOT, TRAINERS, run, script, write

TROUBLED = f"parallelize --trainer {TRAINERS}:Troubled -i lines -s 2 -e 1"


@dataclass
class Cluster:
    name: str
    flags: str
    submit: str
    queue: str
    delete: str
    hold: str
    release: str
    awkward_request: str  # one that can be met, though the scheduler would refuse it as it stands
    impossible: tuple[str, str]  # a request, and the scheduler's reason

    @property
    def inside(self):
        return f"{ROOT}/scripts/{self.name}-up.sh run"

    def required(self):
        if subprocess.run([*self.inside.split(), "true"], capture_output=True).returncode:
            pytest.skip(f"{self.name} is not running; 'scripts/test --clusters' starts it, which needs root")
        return self

    def command(self, command):
        return f"{self.inside} {command} {self.flags}"

    def jobs(self):
        """The name of the current folder's jobs, and whether any is in the queue, which other tests use too."""
        name = re.search(r"shardtune_\w+", run(self.command(f"{TROUBLED} --dry-run --overwrite")).stdout)[0]
        return name, name in run(f"{self.inside} {self.queue}").stdout

    def filters(self, qstat_defaults="-s z"):
        """Variables for `env` under which the clients see none of our jobs."""
        if self.name == "slurm":
            return "SQUEUE_PARTITION=other SQUEUE_STATES=F SCANCEL_PARTITION=other SCANCEL_STATE=SUSPENDED"
        # qstat finds the home folder without $HOME, so the file goes into a private copy of the cell's own folder.
        real = Path(run(f"{self.inside} printenv SGE_ROOT").stdout.strip(), "default", "common")
        common = Path("sge/default/common")
        common.mkdir(parents=True)
        for path in real.iterdir():
            (common / path.name).symlink_to(path)
        write(common / "sge_qstat", f"{qstat_defaults}\n")
        return f"SGE_ROOT={Path('sge').absolute()}"


SGE = Cluster(
    name="sge",
    flags="-q -r h_vmem=1G",
    submit="qsub",
    queue="qstat -xml",
    delete="qdel",
    hold="-h",
    release="qrls",
    awkward_request="-r h_vmem=1G,mem_free=1M",
    impossible=("-r h_vmem=1G,arch=none", "offers only hl:arch"),
)
SLURM = Cluster(
    name="slurm",
    flags="--executor slurm -r mem=1G",
    submit="sbatch",
    queue="squeue -o %j",
    delete="scancel --name",
    hold="--hold",
    release="scontrol release",
    awkward_request="-r h_vmem=1.5G,h_rt=1::",
    impossible=("-r mem=9T", "Memory specification"),
)


def wrap(clients):
    """Puts scripts in front of clients, and returns the PATH for `env`. They know $REAL and the test's folder $HERE."""
    Path("bin").mkdir()
    for client, body in clients.items():
        script(f"bin/{client}", f"REAL=/usr/bin/{client} HERE={shlex.quote(str(Path.cwd()))}\n{body}")
    return f"PATH={Path('bin').absolute()}{os.pathsep}{ENVIRONMENT['PATH']}"


def mpirun():
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not installed")
    return "mpirun --oversubscribe --mca mpi_yield_when_idle 1" + " --allow-run-as-root" * (os.geteuid() == 0)
