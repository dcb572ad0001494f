"""A time limit is safe for agents with pipes, threads, JAX and processes of their own."""

import os
import subprocess
import sys
import time
import warnings

import pytest

import agents
from osprey_env import OspreyError
from tests.agents.players.kinds import Acting, Batching, OneSeat
from tests.helpers import ROOT, is_running, run_python, wait_for

pytestmark = pytest.mark.slow

ECHO = """
import sys, time
for line in sys.stdin:
    time.sleep(1.5 * line.startswith("late"))
    print(line, end="", flush=True)
"""


def play(agent, **options):
    return agents.tournament({"it": agent, "greedy": "greedy"}, **{"decks": 4} | options)


def is_rare(view):
    return view.hand[0] < 2 and view.turn in (8, 9)


class Piped:
    """It fails if its bot ever answers another question than the one that was just asked."""

    def __init__(self):
        self.bot = subprocess.Popen([sys.executable, "-c", ECHO], stdin=-1, stdout=-1, text=True)

    def act(self, view, rng):
        question = f"{'late' * is_rare(view)} {rng.random()}\n"
        print(question, end="", file=self.bot.stdin, flush=True)
        assert self.bot.stdout.readline() == question
        return view.legal_moves()[0]


def test_a_late_answer_on_a_pipe_meets_no_other_question():
    results = play(f"py:{__name__}:Piped", decks=12, move_timeout=0.5)
    assert [fault["kind"] for fault in results.faults] == ["timeout"] and results["it"].forfeits < 6


def test_an_agent_that_cannot_be_pickled_is_refused():
    with (agent := Piped()).bot, pytest.raises(OspreyError, match="enter it as py: code"):
        play(agent, move_timeout=1)


def test_so_is_one_that_cannot_be_unpickled():
    class Unreadable(Acting):
        def __reduce__(self):
            return int, ("no number",)

    with pytest.raises(OspreyError, match=r"it cannot be sent.*no number.*enter it as py: code"):
        play(Unreadable(), move_timeout=1)


def test_an_agent_whose_process_dies_has_crashed():
    (fault,) = play(Failing(lambda: os._exit(7)), decks=8, move_timeout=60).faults
    assert fault["kind"] == "crashed" and "exited with code 7" in fault["example"]


def test_a_wrappers_stuck_bot_ends_with_it(tmp_path):
    (tmp_path / "wrapper.py").write_text(
        "import subprocess\n"
        "class Wrapper:\n"
        "    def __init__(self):\n"
        "        self.bot = subprocess.Popen(['sleep', '600'], start_new_session=True)\n"
        f"        with open('{tmp_path}/pids', 'a') as file: print(self.bot.pid, file=file)\n"
        "    def act(self, view, rng):\n"
        "        self.bot.wait()\n"
    )
    assert play(f"py:{tmp_path}/wrapper.py:Wrapper", decks=1, move_timeout=0.2)["it"].forfeits == 2
    pids = (tmp_path / "pids").read_text().split()
    wait_for(lambda: not any(is_running(int(pid)) for pid in pids))


def test_a_jitted_policy_plays_and_its_compiling_is_not_counted():
    pytest.importorskip("jax")
    done = run_python("""
import time, jax, numpy as np, agents

@jax.jit
def policy(observations, masks):
    time.sleep(1)  # This runs only while it is traced.
    return masks.argmax(axis=1)

policy(np.zeros((2, 594), np.int8), np.ones((2, 52), np.int8))
timed, free = (
    agents.tournament([agents.from_policy(policy), "greedy"], decks=1, move_timeout=limit)
    for limit in (0.5, None)
)
print(timed.faults, timed.standings == free.standings)
""")
    assert done.stdout == "[] True\n", done.stderr


def test_an_agent_keeps_the_variables_of_its_module(tmp_path):
    (tmp_path / "mine.py").write_text(
        "PLACE = None\n"
        "class Mine:\n    def act(self, view, rng): return view.legal_moves()[PLACE]\n"
    )
    done = run_python(f"""
import sys; sys.path.append("{tmp_path}")
import agents, mine
mine.PLACE = -1
print(agents.tournament([mine.Mine(), "greedy"], decks=1, move_timeout=60).faults)
""")
    assert done.stdout == "[]\n", done.stderr


class Failing:
    """It remembers, and fails on rare views."""

    def __init__(self, failure):
        self.failure = failure

    def new_game(self, rules, seat):
        return FailingSeat(seat, self.failure)


class FailingSeat(OneSeat):
    def __init__(self, seat, failure):
        super().__init__(seat)
        self.failure = failure

    def act(self, view, rng):
        if is_rare(view):
            self.failure()
        return super().act(view, rng)


@pytest.mark.parametrize(
    "failure",
    [lambda: time.sleep(600), lambda: os._exit(1), lambda: 10**10**9],
    ids=["hangs", "dies", "keeps the GIL"],
)
def test_a_stuck_call_costs_the_others_in_flight_nothing(failure):
    expected = play(Failing(lambda: 1 / 0), decks=8)
    with warnings.catch_warnings(record=True, action="always") as warned:
        found = play(Failing(failure), decks=8, move_timeout=0.5, concurrency=6)
    assert (found.faults[0]["kind"] == "timeout") == any(
        "concurrency" in str(w.message) for w in warned
    )
    assert 0 < expected["it"].forfeits < 4 and found.standings == expected.standings


def test_a_late_batch_is_halved():
    class Sleepy(Batching):
        def act_batch(self, views, seeds):
            time.sleep(0.6 * any(map(is_rare, views)))
            return super().act_batch(views, seeds)

    class Raising(Acting):
        def act(self, view, rng):
            assert not is_rare(view)
            return super().act(view, rng)

    with pytest.warns(UserWarning, match="batch of 4 views.*no answer within"):
        found = play(Sleepy(), decks=8, move_timeout=0.5, concurrency=4)
    assert found["it"].forfeits and found.standings == play(Raising(), decks=8).standings


def test_a_call_that_holds_up_the_other_threads_forfeits_only_its_own_game(tmp_path):
    (tmp_path / "hog.py").write_text(
        "import ctypes, time\n"
        "from osprey_env import Game\n"
        "FIRST = Game(seed=1).view()\n"
        "def act(view, rng):\n"
        "    time.sleep(0.01)\n"
        "    if view == FIRST:\n"
        "        ctypes.PyDLL(None).usleep(900_000)  # This keeps the GIL.\n"
        "    return view.legal_moves()[0]\n"
    )
    entrants = {"it": f"py:{tmp_path}/hog.py:act", "greedy": "greedy"}
    results = agents.tournament(entrants, decks=4, seed=1, move_timeout=0.6, concurrency=8)
    assert results["it"].forfeits == 1


def test_a_process_that_left_its_programs_group_ends_too(tmp_path):
    bot = (
        f"setsid sleep 600 <&- >&- & echo $! > {tmp_path}/pid; exec python3 {ROOT}/examples/bot.py"
    )
    agents.tournament([f"cmd:sh -c '{bot}'", "greedy"], decks=1)
    wait_for(lambda: not is_running(int((tmp_path / "pid").read_text())), 10)
