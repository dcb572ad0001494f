"""What an agent thinks of each legal move."""

import dataclasses
import math
import statistics
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from agents.players.solving.endgame import Endgame
from agents.players.solving.minimax import exact_values
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move, code_of
from osprey_env.core.players.adapters import as_player
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.answers import Note
from osprey_env.core.players.player import Player, views_to_move
from osprey_env.core.players.traits import EXPECTED_SCORE
from osprey_env.core.seeds import derive_keys, draw_key

ASKED_TIMES = 32  # An agent with neither values nor probabilities is asked this often.
MEANINGS = {  # These explain each unit to a person.
    EXPECTED_SCORE: "The share of the win that the move leads to, from 0 to 1.",
    "probability": "How strongly the agent prefers the move. The figures add up to 1.",
    "playout value": "The share of the win when the move was played out, plus some for points.",
    "share of visits": "The share of the search's time that went to the move. It favours the best.",
    "worth": "The worth of the cards won, or minus that of the card laid. A point is worth 5.",
    "net worth": "The worth won, minus the likely reply, plus a follow-up. A point is worth 5.",
    "score": "The agent's own figure for the move. Higher is better.",
    "pick": "The agent was asked once, and chose the move that has 1.",
    "share of picks": f"How often the agent chose the move when it was asked {ASKED_TIMES} times.",
}


@dataclasses.dataclass(frozen=True)
class Advice:
    """An agent's ranking of the legal moves, from `advise`. It unpacks into `ranking, unit`."""

    ranking: list[tuple[Move, float]]
    """Each legal move and its figure, best first. A move that was not searched has NaN."""
    unit: str
    """What the figures are, such as `expected score` or `probability`."""
    probabilities: dict[Move, float] | None = None
    """How often a solution makes each move. It is None for any other adviser."""
    is_exact: bool = False
    """Whether the figures are exact, as a solution's are, and `endgame`'s in the last deal."""

    def __iter__(self) -> Iterator[object]:
        return iter((self.ranking, self.unit))


def advise(agent: Agent, view: View, rng: np.random.Generator) -> Advice:
    """Rank the legal moves by the agent's values or probabilities, or else ask it many times.

    A search values only its most promising moves. `endgame:base=champion` adds exact values in the
    last deal to the estimates of `champion`.
    """
    return advice_on(as_player("the adviser", agent), view, rng, None)


def gives_figures(player: Player) -> bool:
    """Whether it ranks the moves itself. Any other player must be asked for its move many times."""
    return bool(player.traits.unit or player.traits.has_policy)


def advice_on(
    player: Player,
    view: View,
    rng: np.random.Generator,
    played: Move | None,
    check_wanted: Callable[[], None] = lambda: None,
) -> Advice:
    """Like `advise`. If a move was `played` here, even a search gives it a value.

    `check_wanted` is called between two questions, and may raise to stop the asking.
    """
    views = views_to_move(view)
    player.check_rules(view.rules)
    if isinstance(player, Endgame):
        return exact_advice(view) or advice_on(player.inner, view, rng, played, check_wanted)
    moves, key = views.legal_moves(), draw_key(rng)
    if unit := player.traits.unit:
        required = None if played is None else np.array([code_of(played)])
        values = player.values(views, np.array([key]), required)
    elif player.traits.has_policy:
        values, unit = player.policy(views, moves), "probability"
    else:
        values, unit = _by_asking(
            player, view, derive_keys(key, np.arange(ASKED_TIMES)), check_wanted
        )
    ranking = _ranked({moves[row]: value for row, value in enumerate(values.tolist())})
    if unit == EXPECTED_SCORE:  # A search also rewards the margin, which can take it past 1.
        ranking = [(move, float(np.clip(value, 0, 1))) for move, value in ranking]
        if player.traits.has_policy:  # Only a solution has both.
            policy = {moves[row]: p for row, p in enumerate(player.policy(views, moves).tolist())}
            return Advice(ranking, unit, policy, is_exact=True)
    return Advice(ranking, unit)


def exact_advice(view: View) -> Advice | None:
    """Each move's share of the win by minimax, or None if `exact_values` cannot solve the view."""
    moves = (views := views_to_move(view)).legal_moves()
    if np.isnan(values := exact_values(views, moves)).any():
        return None
    ranking = _ranked({moves[row]: value for row, value in enumerate(values.tolist())})
    return Advice(ranking, EXPECTED_SCORE, is_exact=True)


def _by_asking(
    player: Player, view: View, seeds: np.ndarray, check_wanted: Callable[[], None]
) -> tuple[np.ndarray, str]:
    """The probabilities that come with its first answer, or else how often it makes each move."""
    views = Views.of([view] * len(seeds))
    first = player.choose(views[:1], seeds[:1])
    picks, note = [*first.checked()], first.notes.get(0, Note())
    if note.probabilities is not None:
        return np.array(note.probabilities), "probability"
    if player.traits.cost == "paid":
        return views[:1].legal_moves().certain(first.codes), "pick"
    size = len(seeds) if player.traits.takes_batches else 1
    for rows in (slice(start, start + size) for start in range(1, len(seeds), size)):
        check_wanted()
        picks += [*player.choose(views[rows], seeds[rows]).checked()]
    return np.equal.outer(views[:1].legal_moves().codes, picks).mean(axis=1), "share of picks"


def mean_advice(opinions: Sequence[Advice]) -> Advice:
    """The mean of several opinions on the same moves, over those that searched each.

    The mean is not exact. If `endgame` solved only some of the views, its base's unit is used.
    """
    if len(opinions) == 1:
        return opinions[0]
    unit = min(opinions, key=lambda each: each.is_exact).unit
    opinions = [each for each in opinions if each.unit == unit]
    values: dict[Move, list[float]] = {move: [] for move, _ in opinions[0].ranking}
    for move, value in (pair for opinion in opinions for pair in opinion.ranking):
        values[move] += [] if math.isnan(value) else [value]
    means = {move: statistics.fmean(found or [math.nan]) for move, found in values.items()}
    policies = [each.probabilities for each in opinions if each.probabilities]
    policy = {m: statistics.fmean(p[m] for p in policies) for m in values} if policies else None
    return Advice(_ranked(means), unit, policy)


def _ranked(values: dict[Move, float]) -> list[tuple[Move, float]]:
    order = sorted(values, key=lambda move: (np.nan_to_num(-values[move], nan=np.inf), move))
    return [(move, values[move]) for move in order]


def move_fields(advice: Advice, move: Move, estimate: float) -> dict[str, float | None]:
    """One move of the advice, as JSON values."""
    shares = advice.probabilities
    return {"estimate": or_none(estimate)} | ({"probability": shares[move]} if shares else {})


def or_none(value: float) -> float | None:
    """A value as JSON can hold it."""
    return None if math.isnan(value) else value
