import os
import subprocess
import sys
import threading

import psutil
import pytest

from agents.arena.running.executors import open_pool
from osprey_env import OspreyError
from tests.helpers import OSPREY, is_running, messages, wait_for

DEADLINE = 60  # Against a hang only.


def within_deadline(work):
    outcome = []

    def run():
        try:
            outcome.append(work())
        except OspreyError as error:
            outcome.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(DEADLINE)
    assert outcome, "it hangs"
    return outcome[0]


@pytest.mark.slow
def test_leaving_a_pool_while_its_workers_send_large_results():
    def leave_early():
        with open_pool(2) as pool:
            return len(next(pool.map(bytes, [1, *[50_000_000] * 20])))

    before = {*psutil.Process().children()}
    assert within_deadline(leave_early) == 1 and {*psutil.Process().children()} <= before


def test_a_worker_that_dies_halfway_through_its_answer_is_one_line():
    half_an_answer = r"import os; os.write(251, b'\0\0\0\0\0\1\0\0half'); os._exit(1)"

    def run():
        with open_pool(2) as pool:
            return list(pool.map(eval, [f"exec({half_an_answer!r}, {{}})"]))

    assert "worker process died: it exited with code 1" in str(within_deadline(run))


def test_a_worker_has_one_blas_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    monkeypatch.delenv("OMP_NUM_THREADS")
    with open_pool(2) as pool:
        (threads,) = pool.map(eval, ["__import__('psutil').Process().num_threads()"])
    assert threads == 1
    assert os.environ["OPENBLAS_NUM_THREADS"] == "2" and "OMP_NUM_THREADS" not in os.environ


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [["--workers", "2"], ["--move-timeout", "9000"], ["--workers", "2", "--move-timeout", "9000"]],
)
def test_children_end_with_a_parent_that_is_killed(flags, tmp_path):
    (tmp_path / "stuck.py").write_text(
        "def act(view, rng):\n    open('begun', 'w').close()\n    sum(range(10**15))\n"
    )
    command = [*OSPREY, "evaluate", "py:stuck.py:act", "greedy", *flags]
    with subprocess.Popen(command, cwd=tmp_path) as parent:
        wait_for((tmp_path / "begun").exists)
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()

    assert children
    wait_for(lambda: not any(is_running(child.pid) for child in children))


@pytest.mark.slow
def test_losing_the_scheduler_is_one_line(tmp_path):
    pytest.importorskip("distributed")
    serve = (
        "import distributed, time\n"
        "cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False,"
        " protocol='tcp', host='127.0.0.1', dashboard_address=None, silence_logs=100)\n"
        "print(cluster.scheduler_address, flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", serve], stdout=subprocess.PIPE, text=True) as host:
        try:
            address, out = host.stdout.readline().strip(), tmp_path / "results.sqlite"
            flags = ["--decks", "100000000", "--cluster", address, "--out", out]
            command = [*OSPREY, "evaluate", "greedy", "random", *flags]
            client = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            wait_for(lambda: out.exists() and out.stat().st_size > 100_000)
        finally:
            host.kill()
    (told,) = messages(client.communicate(timeout=DEADLINE)[1])
    assert client.returncode == 1 and "was lost" in told
