import sys

import pytest
from clusters import mpirun
from harness import run, write

LARGE_MESSAGES = """
import sys
import numpy as np
from mpi4py import MPI
from shards.executors.mpi import allgather

world, sizes = MPI.COMM_WORLD, [int(size) for size in sys.argv[1:]]
own = np.zeros(sizes[world.rank], np.uint8)
own[-1] = 7 + world.rank
gathered = [(len(array), array[-1]) for array in allgather(world, own)]
assert gathered == [(size, 7 + rank) for rank, size in enumerate(sizes)]
"""


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [[2**31 + 1], [3, 2**26]], ids=["over 2 GiB", "small and large"])
def test_messages_of_any_size_reach_every_rank(sizes):
    program = write("large.py", LARGE_MESSAGES)
    run([*mpirun().split(), "-n", len(sizes), sys.executable, "-m", "mpi4py", program, *sizes])


def test_ranks_that_do_not_see_each_other_are_refused(toy):
    """So they are under the mpirun of another MPI library than mpi4py's."""
    mpirun()
    message = run("parallelize -c conf --executor mpi", 2, env={"PMI_SIZE": "4"}).stderr
    assert "4 ranks were started, but each is alone" in message
