"""Tournaments, and what is computed from them."""

import lazy_loader

# `agents.statistics` is found here. It loads SciPy, which a timed entrant's process does not need.
__getattr__, _, _ = lazy_loader.attach(__name__, ["statistics"])
