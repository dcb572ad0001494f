"""Osprey as a game of OpenSpiel. `docs/openspiel.md` describes it."""

import functools
import urllib.parse
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyspiel

from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.observation import ACTION_COUNT, OBSERVATION_SIZES
from osprey_env.core.ruleset.notation import NAMES
from osprey_env.core.ruleset.rules import ALLOWED, SETTINGS, Rules, RuleSettings
from osprey_env.core.ruleset.variant import is_json
from osprey_env.envs.chance_nodes import TABLE, Node, actions_to
from osprey_env.support.errors import OspreyError

NAME = "python_osprey"
# OpenSpiel has no None, so these stand for a setting that is not given.
_UNSET: dict[str, int | str] = {
    name: -1 if isinstance(ALLOWED.get(name), range) else "" for name in SETTINGS
}

GAME_TYPE = pyspiel.GameType(
    short_name=NAME,
    long_name="Osprey and its family of fishing card games",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=ALLOWED["players"][-1],
    min_num_players=ALLOWED["players"][0],
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_UNSET,
)


def rules_in(parameters: Mapping[str, Any]) -> Rules:
    given = {name: each for name, each in parameters.items() if each != _UNSET[name]}
    if is_json(variant := urllib.parse.unquote(given.get("variant", ""))):
        given["variant"] = variant
    return RuleSettings().rules(**given)


@functools.lru_cache(maxsize=256)
def _own_rules(parameters: tuple[tuple[str, Any], ...]) -> Rules:
    return rules_in(dict(parameters))


def parameters_of(rules: Rules) -> dict[str, Any]:
    """A definition is JSON with its punctuation quoted, which a game's string would split at."""
    parameters = _UNSET | {name: each for name, each in rules.stored().items() if each is not None}
    is_built_in = isinstance(rules.variant, str)
    return parameters | (
        {} if is_built_in else {"variant": urllib.parse.quote(rules.definition.text)}
    )


class OspreyGame(pyspiel.Game):
    """Osprey as a `pyspiel.Game`. Only its parameters are pickled, so it keeps no attributes."""

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        rules = rules_in(params or {})
        info = pyspiel.GameInfo(
            num_distinct_actions=ACTION_COUNT,
            max_chance_outcomes=ACTION_COUNT,
            num_players=rules.players,
            min_utility=-1 / rules.sides,
            max_utility=1 - 1 / rules.sides,
            utility_sum=0.0,
            max_game_length=rules.most_rounds * (2 * rules.turns + len(rules.cards)),
        )
        super().__init__(GAME_TYPE, info, parameters_of(rules))

    @property
    def rules(self) -> Rules:
        return _own_rules(tuple(self.get_parameters().items()))

    def new_initial_state(self) -> "OspreyState":
        return OspreyState(self, _root(tuple(self.get_parameters().items())))

    def max_chance_nodes_in_history(self) -> int:
        return self.rules.most_rounds * len(self.rules.cards)

    def make_py_observer(
        self,
        iig_obs_type: pyspiel.IIGObservationType | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> "Observer | None":
        """An observer sees the public cards and one hand. Any other kind must give None."""
        if params:
            raise OspreyError("an observer has no parameters")
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            return None
        return Observer(self.rules, kind.perfect_recall)

    def state_for(self, view: View, rng: np.random.Generator) -> "OspreyState":
        """Sample a state that fits the view. The seat after the first dealer becomes player 0."""
        state = self.new_initial_state()
        for action in actions_to(view, rng):
            state.apply_action(action)
        return state


@functools.lru_cache(maxsize=256)
def _root(parameters: tuple[tuple[str, Any], ...]) -> Node:
    return Node.root(_own_rules(parameters))


class OspreyState(pyspiel.State):
    """A node of the game tree, as a `pyspiel.State`."""

    def __init__(self, game: OspreyGame, node: Node) -> None:
        super().__init__(game)
        self.node = node

    def current_player(self) -> int:
        if self.node.is_chance:
            return pyspiel.PlayerId.CHANCE
        return pyspiel.PlayerId.TERMINAL if self.is_terminal() else self.node.game.seat

    def is_terminal(self) -> bool:
        return self.node.game.is_over

    def chance_outcomes(self) -> list[tuple[int, float]]:
        if not self.node.is_chance:
            raise OspreyError("no card is being dealt, so there are no chance outcomes")
        return self.node.outcomes()

    def returns(self) -> list[float]:
        """Each seat gets its share of the win minus an equal share, so the returns sum to 0."""
        game, rules = self.node.game, self.node.game.rules
        utilities = [score - 1 / rules.sides if game.is_over else 0.0 for score in game.scores]
        return [utilities[rules.side_of(seat)] for seat in range(rules.players)]

    def view(self, player: int) -> View:
        if self.node.is_chance:
            raise OspreyError("a seat has no view in the middle of a deal")
        return self.node.game.view(player)

    def resample_from_infostate(self, player_id: int, rng: Callable[[], float]) -> "OspreyState":
        """Sample a state that looks the same to the player. `rng()` is uniform in [0, 1)."""
        generator = np.random.default_rng(int(rng() * 2**53))
        return self.get_game().state_for(self.view(player_id), generator)

    def __str__(self) -> str:
        return "\n\n".join(map(self.node.knowledge_of, range(len(self.node.memories))))

    def _legal_actions(self, player: int) -> list[int]:
        return self.node.game.action_mask().nonzero()[0].tolist()

    def _apply_action(self, action: int) -> None:
        self.node = self.node.after(action)

    def _action_to_string(self, player: int, action: int) -> str:
        return f"deal {NAMES[action]}" if player == pyspiel.PlayerId.CHANCE else NAMES[action]


class Observer:
    """OpenSpiel's observer: a seat's observation and, with perfect recall, the moves so far."""

    def __init__(self, rules: Rules, has_recall: bool) -> None:
        self._has_recall, count = has_recall, len(rules.cards)
        self._places = {card: place for place, card in enumerate(rules.cards)}
        shapes: dict[str, tuple[int, ...]] = {
            "player": (rules.players,),
            "observation": (OBSERVATION_SIZES[not rules.is_classic],),
        }
        if has_recall:
            shapes |= {"played": (rules.turns, count), "captured": (rules.turns, count)}
        if has_recall and rules.most_rounds > 1:
            shapes["earlier_rounds"] = (rules.most_rounds - 1, 2, count)
        ends = np.cumsum([np.prod(shape) for shape in shapes.values()])
        self.tensor = np.zeros(ends[-1], np.float32)
        parts = zip(shapes.items(), np.split(self.tensor, ends[:-1]), strict=True)
        self.dict = {name: part.reshape(shape) for (name, shape), part in parts}

    def set_from(self, state: OspreyState, player: int) -> None:
        node, parts = state.node, self.dict
        self.tensor.fill(0)
        parts["player"][player] = 1
        view = node.game.view(player)
        if node.is_chance:  # In mid-deal, fill only the first two parts: the hand and the table.
            table = view.table if view.turn else node.cards_dealt_to(TABLE)
            flags = parts["observation"][: 2 * ACTION_COUNT].reshape(2, -1)
            flags[0, node.cards_dealt_to(player)] = flags[1, list(table)] = 1
        else:
            parts["observation"][:] = view.observe().observation
        if not self._has_recall:
            return
        for turn, move in enumerate(view.history):
            parts["played"][turn, self._places[move.card]] = 1
            parts["captured"][turn, self._placed(move.captured)] = 1
        for number, moves in enumerate(view.earlier_rounds):
            played, captured = parts["earlier_rounds"][number]
            for turn, move in enumerate(moves, 1):
                played[self._places[move.card]] = turn / len(moves)
                captured[self._placed(move.captured)] = turn / len(moves)

    def string_from(self, state: OspreyState, player: int) -> str:
        if self._has_recall or state.node.is_chance:
            return state.node.knowledge_of(player)
        return state.view(player).text()

    def _placed(self, cards: Iterable[int]) -> list[int]:
        return [self._places[card] for card in cards]


# An unpickled game is rebuilt by its name, in a process that may have imported only this module.
pyspiel.register_game(GAME_TYPE, OspreyGame)
