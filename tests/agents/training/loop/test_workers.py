import dataclasses
import json
import os
import signal
import socket
import sys

import psutil
import pytest

import agents
from agents.training.loop import worker_group
from osprey_env import OspreyError
from tests.agents.training.runs import TINY, TINY_FLAGS, progress_of, state_of, wait_until_past
from tests.helpers import OSPREY, ROOT, messages, run_python

# torchrun's store would listen on every interface, so it is given one on a loopback socket.
TORCHRUN_ON_SOCKET = """
import sys
from torch.distributed import TCPStore, run
port, socket = map(int, sys.argv[1:3])
store = TCPStore("127.0.0.1", port, is_master=True, multi_tenant=True, master_listen_fd=socket)
run.main(sys.argv[3:])
"""


@pytest.mark.slow
def test_two_workers_train_the_same_weights_as_two_nodes_under_torchrun(
    start, tmp_path, quick_checks
):
    flags = [ROOT / "train.py", "--steps", 4096, "--out", "run", *TINY_FLAGS]
    loopback = {"env": os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}}
    with socket.create_server(("127.0.0.1", 0)) as server:
        port, held = server.getsockname()[1], server.fileno()
        meeting = ["--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
        first = [sys.executable, "-c", TORCHRUN_ON_SOCKET, port, held, "--node-rank=0"]
        second = [sys.executable, "-m", "torch.distributed.run", "--node-rank=1"]
        nodes = [
            start(*first, *meeting, *flags, pass_fds=[held], **loopback),
            start(*second, *meeting, *flags, **loopback),
        ]
    for node in nodes:
        err = node.communicate(timeout=300)[1]
        assert node.returncode == 0, err

    config = dataclasses.replace(TINY, steps=4096)
    one, two = (agents.train(config, tmp_path / str(n), workers=n).weights_hash for n in (1, 2))
    assert agents.load(tmp_path / "run").weights_hash == two != one
    assert json.loads((tmp_path / "run" / "run.json").read_text())["workers"] == 2
    assert progress_of(tmp_path / "run")["steps"] == 4096


@pytest.mark.slow
def test_workers_listen_on_loopback_and_a_dead_one_ends_the_run_resumably(
    start, osprey, tmp_path, quick_checks
):
    flags = ["--steps", 10**8, "--checkpoint-steps", 3 * 8192, "--workers", 2]
    process = start(*OSPREY, "train", "--out", "run", *flags)
    wait_until_past(tmp_path / "run", 0)
    leader = psutil.Process(process.pid)
    (worker,) = (child for child in leader.children() if child.net_connections())
    assert {end.laddr.ip for each in (leader, worker) for end in each.net_connections()} <= {
        "127.0.0.1",
        "::1",
    }
    worker.send_signal(signal.SIGKILL)
    err, steps = process.communicate(timeout=60)[1], state_of(tmp_path / "run").progress.steps
    told = [line for line in messages(err) if "[Gloo]" not in line]  # PyTorch 2.8 prints these.
    assert process.returncode == 1 and len(told) == 1
    assert told[0].endswith(f"a worker died; --resume goes on from step {steps:,}")
    assert osprey("train", "--resume", "run", "--steps", steps + 1).code == 0
    assert progress_of(tmp_path / "run")["steps"] == steps + 8192


def test_workers_are_refused_where_they_would_do_nothing(refusal, tmp_path):
    assert "one core" in refusal("train", "--algorithm", "sb3", "--workers", 2)
    with pytest.raises(OspreyError, match="not started by torchrun"):
        agents.train(TINY, tmp_path / "run", workers="torchrun")
    assert not list(tmp_path.iterdir())


def die_before_rendezvous(parent, *_):
    parent.send("ready")
    parent.receive()
    os._exit(1)  # An orderly exit can take longer than the meeting's timeout.


@pytest.mark.slow
def test_a_worker_that_dies_while_they_meet_is_noticed(monkeypatch, tmp_path):
    monkeypatch.setattr(worker_group, "_RENDEZVOUS_SECONDS", 0.5)
    monkeypatch.setattr(worker_group, "_follow", die_before_rendezvous)
    with pytest.raises(OspreyError, match="a worker died as it started"):
        agents.train(TINY, tmp_path / "run", workers=2)
    monkeypatch.undo()
    with worker_group.open_group(2, id) as group:  # A later meeting is not spoilt.
        assert group.process_group.size() == 2


@pytest.mark.slow
def test_a_gloo_that_cannot_connect_is_one_line_that_names_its_interface(monkeypatch, refusal):
    names = iter(["absent0", worker_group._loopback_interface()])
    monkeypatch.setattr(worker_group, "_loopback_interface", lambda: next(names))
    assert "GLOO_SOCKET_IFNAME, which names their network interface, is absent0" in refusal(
        "train", "--workers", 2
    )


@pytest.mark.slow
def test_only_the_cores_that_the_process_may_use_are_counted():
    code = """
import os
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
from osprey_env.support.threads import USABLE_CORES
print(USABLE_CORES)
"""
    assert run_python(code).stdout == "1\n"
