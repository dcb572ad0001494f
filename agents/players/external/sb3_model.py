"""A saved Stable-Baselines3 model as an agent. Its file holds pickles."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import threading
import types
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.save_util import load_from_zip_file

from agents.players.base.action_player import ActionPlayer
from agents.players.base.trained_player import TrainedPlayer
from osprey_env.core.batches.layout import Layout, Seen
from osprey_env.core.batches.move_batch import feature_names
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.observation import ACTION_COUNT
from osprey_env.core.players.adapters import RememberingAdapter
from osprey_env.core.players.answers import Answers, blaming
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.players.trained_rules import TrainedRules
from osprey_env.core.players.traits import Identity, Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.envs.spaces import defined_games
from osprey_env.features.card_inputs import UNSEEN_CARD
from osprey_env.support.errors import OspreyError

_ADVICE = "give agents.from_policy a function that changes observations in the same way"
_LAYOUTS = [
    *itertools.starmap(Layout, itertools.product(("cards", "moves"), *[(False, True)] * 2)),
    *(Layout("moves", history, True, "cards") for history in (False, True)),
]
_ONE_HOT = [at for at, name in enumerate(feature_names()) if name.startswith("cards_kept")]
_ASKING = threading.RLock()  # Threads share a policy's latest distribution and its list of games.


def load_model(path: Path) -> Player:
    """Load a MaskablePPO, RecurrentPPO, PPO, A2C or DQN model that takes its best legal action.

    It may have been trained behind a wrapper that flattens observations, or picks from them.
    """
    if not path.is_file():
        raise OspreyError(f"there is no file {path}")
    with blaming(f"cannot play {path}"):
        # Unlike a model's own `load`, this leaves the global random generators unseeded.
        data, weights, _ = load_from_zip_file(path, device="cpu")
        if not data:
            raise OspreyError("it is no SB3 model")
        inputs = _Inputs(data["observation_space"], data["action_space"])
        inputs.check_unchanged(data.get("_last_obs"), data.get("_last_original_obs") is not None)
        with torch.random.fork_rng(devices=[]):  # Making a network draws its first weights.
            make, options = data["policy_class"], data["policy_kwargs"]
            policy = make(data["observation_space"], data["action_space"], lambda _: 0, **options)
        policy.load_state_dict(weights["policy"])
        policy.set_training_mode(False)
        trial = Game([*inputs.trained_rules.trained_on, None][0], seed=0)
        _Model(policy, inputs).choose_one(trial.view(), np.random.default_rng(0))
    name, kind = (
        ("_Recurrent", _Recurrent) if hasattr(policy, "lstm_actor") else ("_Memoryless", _Model)
    )
    player, digest = kind(policy, inputs), hashlib.sha256(path.read_bytes()).hexdigest()
    player.identity = Identity(name, weights_hash=digest, rules=inputs.trained_rules.given)
    return player


class _Inputs:
    """The layout that a model was trained on, and the parts of its observation that it takes."""

    def __init__(self, space: spaces.Space, action_space: spaces.Space) -> None:
        fitting = [each for each in _LAYOUTS if action_space == spaces.Discrete(each.action_count)]
        if not fitting:
            raise OspreyError("it is no SB3 model of Osprey")
        self._space, self._defined_games = space, defined_games(space)
        for layout in fitting:
            sizes = {name: high.size for name, (_, high) in sorted(layout.bounds().items())}
            for parts in [space] if isinstance(space, spaces.Dict) else (["observation"], sizes):
                self.layout, self._sizes = layout, {name: sizes.get(name, 0) for name in parts}
                if spaces.flatdim(space) == sum(self._sizes.values()):
                    self.trained_rules = TrainedRules.of(
                        (), layout.has_extended_encoding, not layout.has_pages
                    )
                    return
        raise OspreyError(
            "its observations have another shape than Osprey's, as behind VecFrameStack, "
            f"FrameStackObservation or TimeAwareObservation; {_ADVICE}"
        )

    def arranged(self, seen: Seen) -> Seen | np.ndarray:
        if isinstance(self._space, spaces.Dict):
            return {name: seen[name] for name in self._sizes}
        flat = np.hstack([seen[name].reshape(len(seen[name]), -1) for name in self._sizes])
        return flat.reshape(len(flat), *self._space.shape or ())

    def check_unchanged(self, last: Any, had_vec_normalize: bool) -> None:
        """Refuse a model that was trained behind a wrapper that changes the observations' values.

        A saved model keeps its `last` observations as it was given them, so they show any change.
        """
        if last is not None and not isinstance(last, dict):
            columns = np.split(last.reshape(len(last), -1), np.cumsum([*self._sizes.values()]), 1)
            last = dict(zip(self._sizes, columns, strict=False))
        if last is None:  # It has not trained, or not since it was loaded.
            is_plain = not had_vec_normalize
        else:
            is_plain = all(self._is_plain(name, rows) for name, rows in last.items())
        if not is_plain:
            others = "a wrapper such as NormalizeObservation or RescaleObservation"
            wrapper = "VecNormalize" if had_vec_normalize else others
            raise OspreyError(f"it was trained behind {wrapper}; {_ADVICE}")
        if last is not None and not self.layout.has_pages:  # Observations show the rules too.
            rules, _ = Views.decode(last["observation"], self._defined_games).distinct_rules()
            self.trained_rules = dataclasses.replace(
                self.trained_rules, trained_on=rules, given=rules
            )

    def _is_plain(self, name: str, rows: np.ndarray) -> bool:
        if name == "observation" and self.layout.inputs == "cards":
            return bool(
                np.isin(rows[:, :ACTION_COUNT], np.array([0, UNSEEN_CARD], np.float32)).all()
            )
        if name == "observation" and self.layout.has_pages:
            return bool((np.sort(rows[:, _ONE_HOT]) == np.eye(len(_ONE_HOT))[-1]).all())
        with contextlib.suppress(OspreyError):
            is_whole = np.array_equal(rows, rows.round())
            return is_whole and (
                name != "observation" or bool(Views.decode(rows, self._defined_games))
            )
        return False


class _Model(ActionPlayer):
    """An SB3 policy as a player. A recurrent one keeps its state for one seat of a game."""

    def __init__(self, policy: Any, inputs: _Inputs) -> None:
        self._policy, self._inputs, self.layout = policy, inputs, inputs.layout
        self._state, self.trained_rules = None, inputs.trained_rules
        if shape := getattr(policy, "lstm_hidden_state_shape", None):
            self._state = torch.zeros(shape), torch.zeros(shape)
        self.traits = Traits(
            runs_user_code=True,
            takes_batches=not shape,
            reads="history" if self.layout.history else "deal",
            has_policy=not shape,
        )

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        with _ASKING:
            if hasattr(self._policy, "defined_games"):  # `MoveScorerPolicy` decodes observations.
                self._policy.defined_games = views.games()
            return super().choose(views, seeds, games)

    @torch.no_grad()
    def actions(self, seen: Seen, seeds: np.ndarray) -> np.ndarray:
        tensors, _ = self._policy.obs_to_tensor(self._inputs.arranged(seen))
        preferences = np.nan_to_num(self._preferences(tensors).numpy())
        return np.where(seen["action_mask"], preferences, -np.inf).argmax(axis=1)

    def _preferences(self, tensors: Any) -> torch.Tensor:
        if hasattr(self._policy, "q_net"):
            return self._policy.q_net(tensors)
        if self._state:
            found, self._state = self._policy.get_distribution(tensors, self._state, torch.zeros(1))
            return found.distribution.logits
        return self._policy.get_distribution(tensors).distribution.logits


class _Recurrent(RememberingAdapter, TrainedPlayer):
    """A recurrent SB3 policy as a player, with a `_Model` for each seat of each game."""

    def __init__(self, policy: Any, inputs: _Inputs) -> None:
        super().__init__(
            types.SimpleNamespace(new_game=functools.partial(_new_model, policy, inputs))
        )
        self.trained_rules = inputs.trained_rules


def _new_model(policy: Any, inputs: _Inputs, rules: Rules, seat: int) -> PlayerAgent:
    return PlayerAgent(_Model(policy, inputs))
