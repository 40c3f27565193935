"""The binding of the collectives. tests/distributed has their values, and the other ways in which a job ends."""

import doctest
import os
import shutil
import subprocess
import sys
from pathlib import Path

import ndengine as nd
import numpy as np
import pytest

FOR_OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}
PREAMBLE = "import os, signal, sys, time\nimport ndengine as nd\ngroup = nd.distributed.init()\nrank = group.rank\n"


def on_two_ranks(program, *arguments):
    if not shutil.which("mpirun"):
        pytest.skip("there is no mpirun; `make deps` installs Open MPI")
    command = ["mpirun", "-n", "2", sys.executable, "-c", PREAMBLE + program, *arguments]
    return subprocess.run(
        command,
        env=os.environ | FOR_OPEN_MPI,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def test_one_process_is_a_group(device):
    group = nd.distributed.init()
    assert (group.rank, group.size, group.local_rank) == (0, 1, 0)
    x = nd.asarray([[1.0, 2.0]], device=device)
    for result in (group.all_reduce(x, op="mean"), group.broadcast(x, root=0), group.all_gather(x)):
        assert (result.tolist(), result.device) == ([[1.0, 2.0]], x.device)
        result[...] = 0
    assert group.all_gather(3).tolist() == [3]
    assert group.all_reduce(np.arange(4)[::-2]).tolist() == [3, 1]
    assert group.barrier() is None
    assert doctest.testmod(nd.distributed).failed == 0


def test_mistakes_are_named():
    group = nd.distributed.init()
    with pytest.raises(ValueError, match="none of sum"):
        group.all_reduce(1, op="average")
    with pytest.raises(TypeError, match="needs floats"):
        group.all_reduce(1, op="mean")
    with pytest.raises(ValueError, match="root"):
        group.broadcast(1, root=2**32)
    with pytest.raises(TypeError):
        group.broadcast(1, root="first")


def test_no_gradient_passes_through_a_collective():
    x = nd.asarray([3.0])
    x.attach_grad()
    with nd.autograd.record():
        loss = nd.sum(x * nd.distributed.init().all_reduce(x))
    loss.backward()
    assert x.grad.tolist() == [3.0]


def test_the_manuals_example():
    page = (Path(__file__).parents[3] / "docs" / "distributed.md").read_text()
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    np.testing.assert_allclose(names["w"], 1, atol=1e-4)


TWO_RANKS = """
def raises(kind, text, call):
    try:
        call()
    except kind as error:
        assert text in str(error), error
    else:
        sys.exit(f"no {kind}")

assert group.all_gather([rank, 7]).tolist() == [0, 7, 1, 7]
assert group.all_reduce(rank + 1.0, "mean").item() == 1.5
raises(ValueError, "the ranks differ", lambda: group.all_reduce(nd.zeros(rank)).tolist())
raises(Exception, "" if rank else "rank 1 failed", lambda: group.all_reduce(object() if rank else 1).item())

# Ctrl-C ends the wait, and not the collective.
if rank == 0:
    total = group.all_reduce(1)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    raises(KeyboardInterrupt, "", lambda: (signal.setitimer(signal.ITIMER_REAL, 0.02), total.item()))
    open(sys.argv[1], "w").close()
else:
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.005)
    total = group.all_reduce(1)
assert total.item() == 2

w = nd.asarray([1.0 + rank])
w.attach_grad()
raises(ValueError, "lr is -1", lambda: nd.optim.SGD([w], lr=-1 if rank else 0.5, group=group))
optimizer = nd.optim.SGD([w], lr=0.5, group=group)
with nd.autograd.record():
    loss = nd.sum(w * (2 + 4 * rank))
loss.backward()
optimizer.step()
print("w is", w.tolist())
"""


def test_two_ranks(tmp_path):
    job = on_two_ranks(TWO_RANKS, tmp_path / "interrupted")
    assert (job.returncode, job.stdout.count("[-1.0]")) == (0, 2), job.stderr


def test_a_rank_that_raises_ends_the_job():
    job = on_two_ranks("if rank == 0:\n    signal.pause()\ngroup.all_reduce(1)\nraise KeyError('bad batch')")
    assert job.returncode != 0
    assert "KeyError: 'bad batch'" in job.stderr
