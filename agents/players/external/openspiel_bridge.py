"""Adapters between agents, which make moves, and OpenSpiel's players, which name single cards."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python import policy

from agents.players.loading import Source, load_player
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.dispatcher import Dispatcher
from osprey_env.core.players.player import views_to_move
from osprey_env.core.players.player_policy import PlayerPolicy
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import seed_for
from osprey_env.envs.openspiel_game import NAME, OspreyGame, OspreyState, parameters_of
from osprey_env.support.errors import OspreyError, brief


def agent_of(given: object) -> Agent:
    players = list(given) if isinstance(given, list | tuple) else [given]
    if not players or any(isinstance(each, type) for each in players):
        raise OspreyError(f"from_openspiel needs a policy or a bot itself, not {brief(given)}")
    if all(hasattr(each, "action_probabilities") for each in players):
        return OpenSpielPolicy(players)
    if not all(isinstance(each, pyspiel.Bot) for each in players):
        raise OspreyError(
            f"from_openspiel needs a policy or a bot, or a list of either, not {brief(given)}"
        )
    # Both of the cases below would crash the process, so they are refused.
    if any(isinstance(each, pyspiel.MCTSBot | pyspiel.ISMCTSBot) for each in players):
        raise OspreyError("OpenSpiel's C++ searches cannot play a Python game; use its Python ones")
    if len(players) == 1 and type(players[0]) is pyspiel.Bot:
        raise OspreyError("a C++ bot belongs to one player, so pass a list with one for each")
    return OpenSpielBot(players)


class _OpenSpielAgent:
    """The base of agents that ask OpenSpiel's players: one for all seats, or one for each."""

    def __init__(self, players: Sequence[Any]) -> None:
        self._players = players

    def _player_and_state(self, view: View, rng: np.random.Generator) -> tuple[Any, OspreyState]:
        """Return the OpenSpiel player whose turn it is, and a state that fits the view."""
        views_to_move(view)
        state = _game_for(view.rules).state_for(view, rng)
        if len(self._players) not in (1, view.rules.players):
            raise OspreyError(
                f"{view.rules.players} players need as many in the list, or one for all"
            )
        player = self._players[state.current_player() % len(self._players)]
        game = getattr(player, "game", None) or getattr(player, "_game", None)
        made_for = game.rules if isinstance(game, OspreyGame) else game
        if isinstance(game, pyspiel.Game) and made_for != view.rules:
            raise OspreyError(f"it was made for {made_for!r}, not for {view.rules!r}")
        if hasattr(player, "player_id") and player.player_id() != state.current_player():
            raise OspreyError("the bot belongs to another player; pass a list with one for each")
        return player, state


class OpenSpielPolicy(_OpenSpielAgent):
    """An agent that draws its moves from an OpenSpiel policy."""

    def act(self, view: View, rng: np.random.Generator) -> Move:
        moves = view.legal_moves()
        return moves[rng.choice(len(moves), p=self.probabilities(view)) if len(moves) > 1 else 0]

    def probabilities(self, view: View) -> np.ndarray:
        player, state = self._player_and_state(view, np.random.default_rng(0))
        probabilities = dict.fromkeys(view.legal_moves(), 0.0)
        branches = [(state, 1.0)]
        for state, reach in branches:
            seat = [] if isinstance(player, pyspiel.Policy) else [state.current_player()]
            reported, legal = player.action_probabilities(state, *seat), state.legal_actions()
            weights = np.array([reported.get(action, 0) for action in legal], float)
            if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
                raise OspreyError(
                    f"the policy gives its legal actions no probabilities: {brief(reported)}"
                )
            for action, probability in zip(legal, reach * weights / weights.sum(), strict=True):
                if move := state.node.game.clone().step(action):
                    probabilities[move] = probability
                elif probability:
                    branches.append((state.child(action), probability))
        return np.array(list(probabilities.values()))


class OpenSpielBot(_OpenSpielAgent):
    """An agent that steps an OpenSpiel bot until its actions make a move."""

    def act(self, view: View, rng: np.random.Generator) -> Move:
        bot, state = self._player_and_state(view, rng)
        while True:
            action = bot.step(state.clone())
            if move := state.node.game.clone().step(action):
                return move
            state.apply_action(action)


@functools.lru_cache(maxsize=256)
def _game_for(rules: Rules) -> OspreyGame:
    return pyspiel.load_game(NAME, parameters_of(rules))


class AgentBot(pyspiel.Bot, policy.Policy):
    """An agent as an OpenSpiel bot. It plays for whoever is to move, from only that one's view."""

    def __init__(self, agent: Source, game: object, seed: int | None) -> None:
        if not isinstance(game, OspreyGame):
            raise OspreyError(f'the game must be a "{NAME}", not {brief(game)}')
        pyspiel.Bot.__init__(self)
        policy.Policy.__init__(self, game, list(range(game.num_players())))
        self._player = load_player("agent", agent)
        self._player.check_rules(game.rules)
        self._rng = np.random.default_rng(seed_for(seed, "other seats"))
        self._dispatcher = Dispatcher([self._player])
        self._policy = PlayerPolicy(self._player)
        self._move: Move | None = None  # The bot names the chosen move's cards one at a time.

    def restart(self) -> None:
        self._dispatcher = Dispatcher([self._player])

    def restart_at(self, state: OspreyState) -> None:
        self.restart()

    def inform_action(self, state: OspreyState, player_id: int, action: int) -> None:
        """Do nothing, since the next view holds all that has happened."""

    def step(self, state: OspreyState) -> int:
        view = state.view(state.current_player())
        if not view.named:
            self._move = self._dispatcher.act(0, view, self._rng)
            state.node.game.clone().play(self._move)
        if self._move not in (actions := _next_actions(state)):  # Another bot began this move.
            reported = self.action_probabilities(state)
            return int(self._rng.choice(list(reported), p=list(reported.values())))
        return actions[self._move]

    def action_probabilities(
        self, state: OspreyState, player_id: int | None = None
    ) -> dict[int, float]:
        """Give each action the total probability of the moves that go on with it.

        If the agent would never have named the cards so far, all legal actions are equally likely.
        """
        if state.current_player() < 0 or player_id not in (None, state.current_player()):
            raise OspreyError("a policy has probabilities only for the player who is to move")
        weights = dict.fromkeys(state.legal_actions(), 0.0)
        if len(weights) > 1:
            view, actions = state.node.game.at_start_of_turn().view(), _next_actions(state)
            has_warned = self._policy.assumption is not None
            probabilities = self._policy(Views.of([view])).tolist()
            if self._policy.assumption and not has_warned:
                warnings.warn(self._policy.assumption, stacklevel=2)
            for move, probability in zip(view.legal_moves(), probabilities, strict=True):
                if move in actions:
                    weights[actions[move]] += probability
        total = sum(weights.values())
        return {
            action: each / total if total else 1 / len(weights) for action, each in weights.items()
        }


def _next_actions(state: OspreyState) -> dict[Move | None, int]:
    """Map each move that fits the cards named so far to its next action."""
    game = state.node.game
    named = {*game.view().named}
    spelt = ((move, game.spell(move)) for move in game.legal_moves())
    return {
        move: actions[len(named)]
        for move, actions in spelt
        if len(actions) > len(named) and {*actions[: len(named)]} == named
    }
