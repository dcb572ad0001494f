"""Wrong values of every kind, and the check that they are refused properly."""

import contextlib

from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from osprey_env import OspreyError

EDGES = st.sampled_from([-(2**63), -2, -1, 51, 52, 64, 2**31, 2**63, 2**64, 10**400])
PLAIN = st.none() | st.booleans() | st.integers(-3, 60) | st.floats() | st.text(max_size=5)
JSON = st.recursive(
    PLAIN | st.sampled_from(["As", "As 2c", "lay As", "forced", 2**70]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=6,
)
ARRAYS = arrays.arrays(
    st.sampled_from(["i1", ">i8", "u8", "f4", "?", "U2"]),
    st.sampled_from([(), (0,), (1,), (2,), (2, 2), (52,)]),
)
JUNK = (
    JSON
    | EDGES
    | ARRAYS
    | st.lists(EDGES | st.integers(-2, 53), min_size=2, max_size=2)
    | st.binary(max_size=3)
)


@contextlib.contextmanager
def working_or_refusing():
    try:
        yield
    except OspreyError as error:
        assert "\n" not in str(error) and 0 < len(str(error)) < 1000
