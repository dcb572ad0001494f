"""A child that runs a Python function, and exchanges pickles with its parent."""

import os
import pickle
import struct
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, TypeVarTuple

import cloudpickle

from agents.processes.deadline import Deadline
from agents.processes.process import Process, close_all, started
from osprey_env.jit import building

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# The path is not put in the environment, where it would reach the programs that the child starts.
_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"
_LENGTH = struct.Struct("!Q")  # Each pickle follows its length.
# The pipes get high numbers, so that a file descriptor that was copied as a number misses them.
_FIRST_PIPE = 250

_Arguments = TypeVarTuple("_Arguments")
_Dumps = Callable[[object], bytes]


class Parent:
    """A child's end of its pipes. What the child prints goes to standard error instead."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup2(0, _FIRST_PIPE, inheritable=False), "rb")
        self._output = os.fdopen(os.dup2(1, _FIRST_PIPE + 1, inheritable=False), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, message: object, dumps: _Dumps = cloudpickle.dumps) -> None:
        self._output.write(_framed(dumps(message)))
        self._output.flush()

    def receive(self) -> Any:
        """The next message. Once the parent has closed the pipe, this raises `EOFError`."""
        self._input.read(_LENGTH.size)
        return pickle.load(self._input)


class PythonProcess(Process):
    """A new Python process that runs `serve(parent, *arguments)`, with one thread for BLAS.

    It does not run the main script, so that needs no guard.
    """

    def __init__(
        self, serve: Callable[[Parent, *_Arguments], None], *arguments: *_Arguments
    ) -> None:
        first = cloudpickle.dumps((serve, arguments))
        options = [f"-W{option}" for option in sys.warnoptions]
        words = [sys.executable, *options, "-c", _MAIN, *map(str, sys.path)]
        super().__init__(words, environment=os.environ | _ONE_THREAD)
        self._sending = threading.Lock()
        self.write(_framed(first), Deadline(None))

    def send(self, message: object, deadline: Deadline, dumps: _Dumps = cloudpickle.dumps) -> None:
        data = _framed(dumps(message))
        with self._sending:
            self.write(data, deadline)

    def receive(self, deadline: Deadline) -> Any:
        (length,) = _LENGTH.unpack(self.read(_LENGTH.size, deadline))
        return pickle.loads(self.read(length, deadline))


def main() -> None:
    """Run in the child. It exits even if the code that it ran has left threads behind."""
    del sys.argv[1:]
    building.is_child = True
    parent, code = Parent(), 0
    try:
        serve, arguments = parent.receive()
        serve(parent, *arguments)
    except (EOFError, BrokenPipeError):
        pass
    except BaseException:
        traceback.print_exc()
        code = 1
    finally:
        close_all(started)
        os._exit(code)


def _framed(data: bytes) -> bytes:
    return _LENGTH.pack(len(data)) + data
