import collections
import re
import statistics
import types

import numpy as np
import pytest

import agents
from agents.arena.results.saved_games import saved_games
from osprey_env import Game, OspreyError, Rules, text
from tests.helpers import EVERY_VARIANT, ODD_GAME, after, with_hidden_cards_swapped

GAMES = [*EVERY_VARIANT, Rules(3, rounds=2), Rules(4, 2, target=4), Rules(variant=ODD_GAME)]


def listed(prompt):
    return re.findall(r"^\d+\. (.+)", prompt, re.M)


def longest(prompt):
    return f"Final answer: {max(sorted(listed(prompt)), key=len)}"


def turns_of(game, reply, **start):
    turns = [game.reset(**start)]
    while not turns[-1].done:
        turns.append(game.step(reply(turns[-1].prompt)))
    return turns


def test_a_question_lists_its_moves_in_their_order_or_in_a_uniform_one():
    view = Game(Rules(variant="mini", capture="optional"), 3).view()
    plain = text.question(view, None)
    assert plain.moves == view.legal_moves()
    assert plain.prompt.startswith(f"{view.rules.explain()}\n\n{view.text()}\n\n")
    rng, firsts = np.random.default_rng(0), collections.Counter()
    for asked in (text.question(view, rng) for _ in range(200 * len(plain.moves))):
        assert listed(asked.prompt) == [*map(str, asked.moves)]
        firsts[asked.read("1")] += 1
    assert firsts.keys() == set(plain.moves) and all(150 < n < 250 for n in firsts.values())
    with pytest.raises(OspreyError, match="not its turn"):
        text.question(Game(seed=3).view(1 - Game(seed=3).seat))


@pytest.mark.parametrize("rules", GAMES, ids=str)
def test_self_play_tells_each_seat_every_move_once_and_ends_on_the_result(rules):
    game = text.TextGame(rules)
    *asked, last = turns_of(game, longest, seed=1)
    assert last.rewards == tuple(game.game.scores[rules.side_of(s)] for s in range(rules.players))
    assert re.search(r"Game over\. (Winner|Shared win).* In all: ", last.prompt)
    assert "points, for" in last.prompt or "point, for" in last.prompt
    assert all(len(turn.moves) > 1 and not any(turn.rewards) for turn in asked)
    first, *later = (turn.prompt for turn in (*asked, last) if turn.seat == last.seat)
    assert first.startswith(rules.explain()) and not any("fishing" in each for each in later)
    told = re.findall(r"[Ss]eat \d: (lay \w+|\w+ takes [\w ]+)", "\n".join([first, *later]))
    assert told == [*map(str, game.game.all_moves)]


@pytest.mark.parametrize("rules", EVERY_VARIANT, ids=str)
def test_later_prompts_are_short(rules):
    game = text.TextGame(rules, "expert")
    later = [turn for seed in range(10) for turn in turns_of(game, longest, seed=seed)[1:-1]]
    assert statistics.median(len(turn.prompt) for turn in later) < 700


@pytest.mark.parametrize("rules", [Rules(rounds=2), Rules(variant="scopa")], ids=str)
@pytest.mark.parametrize("opponent", ["random", "expert"])
def test_from_text_in_a_tournament_gets_the_same_prompts_and_games(rules, opponent, tmp_path):
    prompts = []
    agent = agents.from_text(lambda prompt: prompts.append(prompt) or "1")
    agents.tournament([agent, opponent], rules, decks=2, seed=5, out=tmp_path / "results")
    records, own_prompts = list(saved_games(tmp_path / "results")), []
    for seat in (0, 1):
        game = text.TextGame(rules, opponent, seat=seat, whole_positions=True)
        for deck, seed in enumerate((5, None)):
            own_prompts += [turn.prompt for turn in turns_of(game, lambda _: "1", seed=seed)[:-1]]
            record = records[2 * deck + seat]
            assert (game.game.all_moves, game.game.points) == (record.moves, record.points)
    assert sorted(own_prompts) == sorted(prompts)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("rules", GAMES[:7], ids=str)
def test_decks_that_differ_in_hidden_cards_give_a_seat_the_same_text(rules, whole):
    def seen(source, seat):
        """The seat's prompts, up to the position that `source` has reached."""
        game, script = text.TextGame(rules, whole_positions=whole), source.history
        turn, prompts = game.reset(7, deck=source.decks[0], dealer=source.dealer), []
        while not turn.done and game.game.turn <= len(script) and not game.game.round:
            prompts += [turn.prompt] * (turn.seat == seat)
            if game.game.turn == len(script):
                break
            turn = game.step(str(script[game.game.turn]))
        return prompts

    rng, compared = np.random.default_rng(0), 0
    for seed in range(12):
        source = after(rules, seed, int(rng.integers(rules.turns - 2 * rules.hand_size)))
        if twin := with_hidden_cards_swapped(source, source.seat, rng):
            prompts = seen(source, source.seat)
            assert prompts == seen(twin, source.seat)
            compared += len(prompts)
    assert compared


def test_a_bad_answer_is_asked_again_and_then_forfeits():
    game = text.TextGame(Rules(capture="optional"), "greedy", seat=1)
    first, again = game.reset(seed=1), game.step("99")
    assert (again.seat, again.moves, again.bad_answer) == (1, first.moves, "illegal move")
    assert again.prompt.startswith("You answered '99', which is not one of your moves.")
    assert game.step("2").bad_answer is None and first.moves[1] in game.game.history
    assert not game.step(None).done
    last = game.step("hmm")
    assert (last.done, last.rewards, last.bad_answer) == (True, (1.0, 0.0), "no move")
    assert last.prompt.startswith("Seat 1 forfeits: its last answer, 'hmm', does not end with")
    with pytest.raises(OspreyError, match="the game is over"):
        game.step("1")


def test_an_opponents_fault_forfeits_and_an_outage_ends_the_game():
    with pytest.warns(UserWarning, match="opponent or partner forfeits"):
        last = turns_of(
            text.TextGame(opponent=agents.from_text(lambda _: "pass")), longest, seed=1
        )[-1]
    assert last.rewards[last.seat] == 1 and "forfeits: its last answer, 'pass'" in last.prompt
    game = text.TextGame(opponent=agents.from_text(lambda _: 1 / 0))
    with pytest.raises(OspreyError, match="ask raised ZeroDivisionError"):
        turns_of(game, longest, seed=1)
    with pytest.raises(OspreyError, match=r"call reset\(\)"):
        game.step("1")


def test_a_random_move_can_follow_in_place_of_a_forfeit():
    game = text.TextGame(opponent="greedy", tries=1, on_failure="random", variant="scopa")
    _, *later = turns_of(game, lambda _: "pass", seed=1)
    assert game.game.forfeiter is None and {turn.bad_answer for turn in later} == {"random move"}
    assert all("moves at random" in turn.prompt for turn in later)


def test_seats_are_drawn_and_an_agent_with_memory_sees_each_game_end():
    ends = []

    class Counter:
        def new_game(self, rules, seat):
            return self

        def act(self, view, rng):
            return view.legal_moves()[0]

        def end_game(self, view):
            ends.append(view.is_over)

    game = text.TextGame(Rules(variant="mini"), Counter())
    assert {turns_of(game, longest, seed=seed)[-1].seat for seed in range(10)} == {0, 1}
    assert ends == [True] * 10


def test_a_partner_takes_the_partners_seat():
    seats = set()
    partner = types.SimpleNamespace(
        act=lambda view, rng: seats.add(view.seat) or view.legal_moves()[0]
    )
    turns_of(text.TextGame(Rules(4, 2), "random", partner=partner, seat=1), longest, seed=0)
    assert seats == {3}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seat": 0}, "needs an opponent"),
        ({"opponent": "random", "partner": "greedy"}, "needs teams"),
        ({"opponent": "nash"}, "plays only Mini"),
        ({"tries": 0}, "tries must be"),
    ],
)
def test_settings_that_cannot_be_obeyed_are_refused(arguments, cause):
    with pytest.raises(OspreyError, match=cause):
        text.TextGame(**arguments)
