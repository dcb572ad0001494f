"""The PettingZoo environments, under their versioned name."""

import pettingzoo

from osprey_env.envs.multi_agent import OspreyEnv as env
from osprey_env.envs.multi_agent import ParallelOspreyEnv as parallel_env
from osprey_env.envs.multi_agent import RawOspreyEnv as raw_env

__all__ = ["env", "parallel_env", "raw_env"]

if hasattr(pettingzoo, "register"):  # PettingZoo has had a registry since 1.27.
    pettingzoo.register("aec", "osprey-v0", entry_point=f"{__name__}:env")
    pettingzoo.register("parallel", "osprey-v0", entry_point=f"{__name__}:parallel_env")
