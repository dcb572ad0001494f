"""The kernels' cache cannot stop a user. Each test plays from a copy of the package."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from tests.helpers import ROOT, run_python, wait_for

pytestmark = pytest.mark.slow

PLAY = """
import osprey_env
assert osprey_env.__file__.startswith(__import__("os").getcwd())
print(*osprey_env.legal_moves("Kc", "Ks 3c"))
"""
PLAYED = "Kc takes Ks\n"


@pytest.fixture
def place(tmp_path):
    shutil.copytree(
        ROOT / "osprey_env", tmp_path / "osprey_env", ignore=shutil.ignore_patterns("__pycache__")
    )
    return {
        "cwd": tmp_path,
        "env": {key: value for key, value in os.environ.items() if "NUMBA" not in key},
    }


def compiles(place, expected=PLAYED):
    done = run_python(PLAY, **place)
    assert done.stdout == expected, done.stderr
    return "compiling" in done.stderr


def test_racing_writers_damage_and_a_changed_callee_all_leave_a_right_cache(place):
    command = [sys.executable, "-c", PLAY]
    racers = [
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **place) for _ in range(3)
    ]
    assert [racer.communicate()[0] for racer in racers] == [PLAYED] * 3
    assert not compiles(place)

    for number, path in enumerate(place["cwd"].rglob("*.kernel")):
        content = path.read_bytes()
        path.write_bytes([content[:100], b"", content[:-500] + bytes(500)][number % 3])
    assert compiles(place)
    assert not compiles(place)

    cards = place["cwd"] / "osprey_env" / "engine" / "cards.py"
    cards.write_text(cards.read_text().replace("& CLUBS) * ACES", "& CLUBS) * 0"))  # `whole_ranks`
    assert compiles(place, expected="lay Kc\n")


def test_an_install_with_nowhere_to_write_still_plays(place):
    # A file where each folder should be stops even root, whom permissions do not.
    blocker = place["cwd"] / "osprey_env" / "engine" / "__pycache__"
    blocker.touch()
    place["env"] |= {"HOME": str(blocker), "XDG_CACHE_HOME": str(blocker / "cache")}
    done = run_python(PLAY, **place)
    assert done.stdout == PLAYED and "set NUMBA_CACHE_DIR" in done.stderr
    assert not list(place["cwd"].rglob("*.kernel"))


def write_kernels(folder, **modules):
    for name, code in modules.items():
        path = folder / f"{name.replace('__', '/')}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"from osprey_env.jit.compiler import inline, kernel\n{code}\n")


def printed(code, place):
    """What the code prints, and whether it had to compile."""
    done = run_python(code, **place)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), "compiling" in done.stderr


def test_a_change_in_any_folder_reaches_the_kernels_that_use_it_and_no_others(place):
    write_kernels(
        place["cwd"],
        low__limits="import numpy as np\nBASE, ROW = 1, np.zeros(2000, int)",
        middle__steps="from low.limits import BASE, ROW\n"
        "@inline\ndef step(x, y):\n    return x + BASE + ROW[1000]",
        high__top="from middle import steps\n@kernel\ndef top(x):\n    return steps.step(x, 0)",
    )
    ask = "from high.top import top; print(top(10))"
    assert [printed(ask, place) for _ in range(2)] == [("11", True), ("11", False)]
    for name, old, new, expected in [
        ("low/limits.py", "= 1,", "= 20,", ("30", True)),
        ("low/limits.py", "int)", "int)\nROW[1000] = 100", ("130", True)),
        ("middle/steps.py", "x + BASE", "2 * x + BASE", ("140", True)),
        ("low/limits.py", "= 100", "= 100\nUNUSED = 5", ("140", False)),
        ("middle/steps.py", "step(x, y)", "step(y, x)", ("120", True)),
    ]:
        path = place["cwd"] / name
        path.write_text(path.read_text().replace(old, new))
        assert printed(ask, place) == expected


def test_a_named_tuples_field_is_a_constant_whose_value_and_name_both_count(place):
    write_kernels(
        place["cwd"],
        low__sizes="from collections import namedtuple\nSIZES = namedtuple('Sizes', 'a b')(3, 5)",
        high__top="import numpy as np\nfrom osprey_env.jit.intrinsics import scratch\n"
        "from low.sizes import SIZES\n"
        "@kernel\ndef top():\n    return len(scratch(SIZES.a, np.int64))",
    )
    ask, path = "from high.top import top; print(top())", place["cwd"] / "low" / "sizes.py"
    assert [printed(ask, place) for _ in range(2)] == [("3", True), ("3", False)]
    for old, new, expected in [("(3,", "(40,", "40"), ("'a b'", "'b, a'", "5")]:
        path.write_text(path.read_text().replace(old, new))
        assert printed(ask, place) == (expected, True)


def test_renaming_an_arguments_class_only_costs_a_compile(place):
    code = "from collections import namedtuple\nOld = namedtuple('Old', 'a')\nGIVEN = Old(7)\n"
    for name in ("Old", "New"):
        write_kernels(
            place["cwd"], top=code.replace("Old", name) + "@kernel\ndef top(x):\n    return x.a"
        )
        assert printed(
            "from top import *; print(top(GIVEN))",
            {**place, "env": place["env"] | {"PYTHONDONTWRITEBYTECODE": "1"}},
        ) == ("7", True)


def test_a_constant_that_is_named_through_its_package_counts(place):
    for value in (1, 22):
        top = "import low.sizes\n@kernel\ndef top():\n    return low.sizes.N"
        write_kernels(place["cwd"], low__sizes=f"N = {value}", top=top)
        assert printed("from top import top; print(top())", place) == (str(value), True)


def test_kernels_from_one_factory_keep_their_own_code(place):
    write_kernels(
        place["cwd"],
        made__factory="def adder(n):\n    @kernel\n    def add(x) -> int:\n        return x + n\n"
        "    return add\n"
        "def twice(f):\n    @kernel\n    def both(x) -> int:\n        return f(f(x))\n"
        "    return both",
    )
    ask = "from made.factory import *; print(*(twice(adder(n))(0) for n in {}))".format
    assert [printed(ask([n]), place) for n in (1, 5)] == [("2", True), ("10", True)]
    assert printed(ask([5, 1]), place) == ("10 2", False)


def test_an_edit_leaves_no_file_of_the_old_source_behind(place):
    for number in (1, 2):
        write_kernels(place["cwd"], made__one=f"@kernel\ndef get():\n    return {number} + 0")
        assert printed("from made.one import get; print(get())", place) == (str(number), True)
    assert len(list((place["cwd"] / "made").rglob("*.kernel"))) == 1


# These stand in for other installs. Each Python has its own bytecode, and NumPy its own pickles.
OTHER_VERSIONS = {
    "python": "import dis, sys, numba; sys.version += '+'; steps = dis.get_instructions\n"
    "dis.get_instructions = lambda code: [*steps(code)][1:]",
    "numba": "import numba; numba.__version__ += '+'",
    "numpy": "import copyreg, numba, numpy as np; np.__version__ += '+'\n"
    "copyreg.pickle(np.ndarray, lambda array: (np.array, (array.tolist(),)))",
}


@pytest.mark.parametrize("other", OTHER_VERSIONS)
def test_two_versions_that_share_a_folder_each_keep_their_own_kernels(place, other):
    get = "import numpy as np\nROW = np.arange(3)\n@kernel\ndef get():\n    return ROW[2]"
    write_kernels(place["cwd"], made__one=get)
    ask = "from made.one import get; print(get())"
    turns = [printed(code, place) for code in [ask, f"{OTHER_VERSIONS[other]}\n{ask}"] * 2]
    assert turns == [("2", True), ("2", True), ("2", False), ("2", False)]


# Twelve kernels that one more calls, which is enough for a helper to start.
MANY = "".join(f"@kernel\ndef k{n}(x: int) -> int:\n    return x + {n}\n" for n in range(12))
MANY += f"@kernel\ndef top(x: int) -> int:\n    return {' + '.join(f'k{n}(x)' for n in range(12))}"
NOTING = """
from made.many import top
from osprey_env.jit import building
compile_unit = building.compile_unit

def noting(unit):
    print(unit.kernel.__name__, *building.progress())
    return compile_unit(unit)

building.compile_unit = noting
"""
ALONE = "import numba; numba.config.NUMBA_DEFAULT_NUM_THREADS = 1\n"


def test_progress_counts_each_kernel_as_it_is_compiled(place):
    write_kernels(place["cwd"], made__many=MANY)
    lines = printed(ALONE + NOTING + "top(0); print(building.progress())", place)[0].splitlines()
    assert [line.split()[1:] for line in lines[:-1]] == [[str(done), "13"] for done in range(13)]
    assert lines[-1] == "None"


def test_processes_that_start_together_compile_each_kernel_once_between_them(place):
    write_kernels(place["cwd"], made__many=MANY)
    command = [sys.executable, "-c", ALONE + NOTING + "print('ready'); input(); print(top(0))"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([command[0], "-u", *command[1:]], **pipes, **place) for _ in "ab"]
    assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 2
    for racer in racers:
        print(file=racer.stdin, flush=True)
    outputs = [racer.communicate()[0].splitlines() for racer in racers]
    assert [lines.pop() for lines in outputs] == ["66", "66"]
    compiled = [line.split()[0] for lines in outputs for line in lines]
    assert len(compiled) == len(set(compiled)) == 13


def test_a_helper_compiles_ahead_while_its_parent_does_nothing(place):
    write_kernels(place["cwd"], made__many=MANY)
    ahead = "building.compile_ahead([top], in_background=True); building._helpers[0].wait()\n"
    assert printed(NOTING + ahead + "print(top(0))", place) == ("66", True)


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_a_helper_ends_with_its_parent(place, ending):
    """This test holds the claim, so the helper would otherwise wait for it."""
    write_kernels(place["cwd"], made__many=MANY)
    start = "building.compile_ahead([top], in_background=True); print(building._helpers[0].pid)"
    with holding_the_claim(place):
        code = f"{NOTING}import os, sys, time\n{start}; sys.stdout.flush(); time.sleep(1); {ending}"
        wait_for(functools.partial(has_ended, int(run_python(code, **place).stdout)), seconds=50)


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(process).status() == psutil.STATUS_ZOMBIE
    return True


@contextlib.contextmanager
def holding_the_claim(place):
    code = "from made.many import top; from osprey_env.jit import building, cache\n"
    code += "with cache.claimed(*building.entries_of([top])) as is_ours: input(f'{is_ours}\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes, **place) as holder:
        assert holder.stdout.readline() == "True\n"
        yield
        holder.communicate("\n")


def test_a_suspended_process_holds_nobody_up_for_good(place):
    write_kernels(place["cwd"], made__many=MANY)
    with holding_the_claim(place):
        code = ALONE + NOTING + "building._PATIENCE = 0.5; print(top(0))"
        assert printed(code, place | {"timeout": 120})[0].endswith("\n66")


def test_a_fork_can_compile_although_another_thread_was_compiling():
    code = """
import os, signal, threading, time, osprey_env
from numba.core.compiler_lock import global_compiler_lock as lock
held = threading.Event()
threading.Thread(target=lock(lambda: held.set() or time.sleep(0.5))).start()
held.wait()
if not os.fork():
    signal.alarm(20)
    with lock:
        os._exit(0)
print(os.wait()[1])
"""
    assert run_python(code).stdout == "0\n"


def test_a_worker_leaves_the_notice_of_compiling_to_its_parent(place):
    shutil.copytree(ROOT / "agents", place["cwd"] / "agents")
    done = run_python(
        "import osprey_env\n"
        "from agents.arena.running.executors import open_pool\n"
        "with open_pool(2) as pool:\n"
        "    print(*pool.map(lambda hand: len(osprey_env.legal_moves(hand, 'Ks')), ['Kc']))",
        **place,
    )
    assert done.stdout == "1\n" and "compiling" not in done.stderr
