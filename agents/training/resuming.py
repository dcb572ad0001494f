"""Merging a run's stored settings with those that are asked for when it resumes."""

import dataclasses

from agents.players.loading import split_code
from agents.training.config import TrainConfig, is_code, runs_code
from agents.training.progress import Progress
from agents.user_code.loading import moved_code, parts_of_code
from osprey_env.core.ruleset.rules import SETTINGS
from osprey_env.support.errors import OspreyError, brief

_RESUMABLE_CHANGES = ("steps", "minutes", "device", "learning_rate", "checkpoint_steps")


def resumed_config(stored: TrainConfig, asked: TrainConfig) -> TrainConfig:
    stored, asked = with_code_as_policy(stored), with_code_as_policy(asked)
    if asked.init is not None and not is_code(stored.policy):
        # When the run first started, it took its policy and its layers from `init`.
        unset = (
            name
            for name in ("policy", "layers")
            if getattr(asked, name) == getattr(TrainConfig, name)
        )
        asked = dataclasses.replace(asked, **{name: getattr(stored, name) for name in unset})
    if asked.algorithm is None and not is_code(stored.algorithm):
        asked = dataclasses.replace(asked, algorithm=stored.algorithm)
    if asked.league_steps is None:
        asked = dataclasses.replace(asked, league_steps=stored.league_steps)
    if asked.all_rules() != stored.all_rules():
        before, after = ("; ".join(map(str, each.all_rules())) for each in (stored, asked))
        after = "other rules of the same description" if after == before else after
        raise OspreyError(f"the run has {before:.300}, which cannot become {after:.300}")
    # The same rules may be written in another way.
    asked = dataclasses.replace(asked, **{n: getattr(stored, n) for n in (*SETTINGS, "mix")})
    for name, old in dataclasses.asdict(stored).items():
        new = getattr(asked, name)
        # The stored arguments are kept, unless they could add code, as `:a=1+cmd:bot` would.
        if is_code(old) and is_code(new) and not runs_code(parts_of_code(old)[2]):
            asked = dataclasses.replace(asked, **{name: moved_code(old, new)})  # type: ignore[arg-type]
        elif new != old and name not in _RESUMABLE_CHANGES:
            raise OspreyError(f"the run has {name} {brief(old)}, which cannot become {brief(new)}")
    return asked


def config_to_store(stored: TrainConfig, asked: TrainConfig, progress: Progress) -> TrainConfig:
    """The config to store. If no training is left, it must still say how the run was trained."""
    old, new = (each.share_done(progress.steps, progress.seconds) for each in (stored, asked))
    if new < 1:
        return asked
    asked = dataclasses.replace(asked, learning_rate=stored.learning_rate)
    if new <= old:
        return asked
    steps, minutes = (stored.steps, stored.minutes) if old >= 1 else (progress.steps, None)
    return dataclasses.replace(asked, steps=steps, minutes=minutes)


def with_code_as_policy(config: TrainConfig) -> TrainConfig:
    """Rewrite `init=run@py:net.py:Net` as `init=run` and `policy=py:net.py:Net`."""
    path, code = split_code(config.init or "")
    if code and config.policy not in (code, TrainConfig.policy):
        raise OspreyError(f"init names {code}, but the policy is {config.policy}")
    return dataclasses.replace(config, init=path, policy=code) if code else config
