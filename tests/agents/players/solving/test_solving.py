"""The solver, checked by a best response over the whole tree, which shares no code with it."""

import contextlib
import dataclasses
import itertools
import json
import pickle

import numpy as np
import pytest

import agents
from agents.players.loading import load_player
from agents.players.networks.tensor_file import read_tensors, write_tensors
from agents.players.solving.best_response import best_response, goes_by_deals
from agents.players.solving.positions import alike_cards
from agents.players.solving.size import deal_sizes
from agents.players.solving.tree_response import scores_by_tree
from osprey_env import Game, OspreyError, Rules, Tables, Views
from osprey_env.core.players.player import Player
from osprey_env.core.players.player_policy import PlayerPolicy
from osprey_env.core.players.traits import Traits
from tests.helpers import SAMPLES, defined_rules, slow

MINI = Rules(variant="mini")
SIX = Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d", table_size=0)
EIGHT = Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d 4c 4d", table_size=0)
TWELVE = Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d 4c 4d 5c 5d 6c 6d", table_size=0)
# No two of these cards match, so a round can end with no more captures.
THREE_DEALS = Rules(variant="mini", cards="Ac 2c 3c 4d 5c 6d 7h", hand_size=1, table_size=1)


def small(variant, cards, **settings):
    return Rules(variant=variant, cards=cards, **{"hand_size": 2, "table_size": 0} | settings)


RUN_AND_TIE_BREAK = {
    "base": "scopa",
    "cards": "Ac Ad Ah 2c 2d 2h 3c 3d",
    "clearers": "3",
    "score": {
        "prime": False,
        "steps": {"run": "Ad 2h 3d", "least": 2},
        "clubs": {"most": "Ac 2c", "then": "Ah"},
    },
}
THREE_RACES = {
    "cards": "4c 4d 7c 7d 7h 3h 8s Kc Kd",
    "total": 11,
    "fewest_cards": True,
    "clearers": "K",
    "last_card_sweeps": True,
    "score": {"fours": {"most": "4", "then": "7h 3h", "tie": 1}, "up": {"run": "7d 8s Kd"}},
}
AWKWARD = [
    THREE_DEALS,
    small("osprey", "Ac Ad Ah As 2c 2h 2s 3h", table_size=1),
    small("scopa", "3c 3d 3h 3s 7c 7d 7h 7s"),
    small("escoba", "5c 5d 10c 10d 7d 8c 3h", hand_size=1, table_size=2, capture="optional"),
    small(RUN_AND_TIE_BREAK, None),
    small(THREE_RACES, None, hand_size=1, table_size=1, sweep=1),
    *(slow(defined_rules(seed, small=True)) for seed in range(8)),
    slow(small("scopa", "Ac Ad Ah 2c 2d 2h 3c 3d 3h", hand_size=3, table_size=1)),
    slow(small("escoba", "7c 7d 7h 7s 8c 8d 8h 8s", table_size=2)),
    slow(small("scopa", "Ac Ah As 2c 2d 2h 3h 3s", sweep=3, capture="forced")),
    slow(small("scopone", "Ac Ad Ah As 2c 2h 2s 3d", players=2, hand_size=3)),
    slow(small("pasur", "Ac 2c 9c 9h 10d Jc Jh Qd Qh", table_size=1)),
    slow(small("osprey", "Ac Ad 2c 2d 3c 3d 4c Kd Ks", capture="optional", sweep=1, table_size=1)),
    slow(small("osprey", "Ac Ad 2c 2h 3c 3d 4s 5s", hand_size=3, table_size=2)),
]


def by_tree(agent, rules, *, reads_history=False):
    policy = PlayerPolicy(load_player("it", agent))
    if reads_history:  # The search then asks about every history, and assumes nothing.
        policy.player.traits = dataclasses.replace(policy.player.traits, reads="history")
    return scores_by_tree(policy, rules, dealer=0)


@pytest.mark.parametrize(
    ("rules", "value"), [(EIGHT, 0.285132), (MINI, 0.350206), slow(TWELVE, 0.347718)], ids=str
)
def test_the_known_values(rules, value):
    solution = agents.solve(rules, 1e-6)
    assert solution.value == pytest.approx(value, abs=3e-6) and solution.exploitability <= 1e-6


@pytest.mark.parametrize("rules", AWKWARD, ids=str)
def test_a_best_response_scores_what_the_solver_says(rules):
    solution = agents.solve(rules, 1e-3)
    leader, dealer = by_tree(solution.agent, rules, reads_history=True)
    assert (leader + dealer) / 2 - 0.5 == pytest.approx(solution.exploitability, abs=1e-9)
    assert (leader + 1 - dealer) / 2 == pytest.approx(solution.value, abs=1e-9)
    assert solution.exploitability <= 1e-3
    again = agents.solve(rules, 1e-3).agent
    assert best_response(again.player, rules)[:2] == pytest.approx((leader, dealer), abs=1e-9)


@pytest.mark.filterwarnings("ignore:.*was trained for")
@pytest.mark.parametrize("name", ["expert", slow("greedy"), slow("random"), slow("ppo@mixed")])
@pytest.mark.parametrize("rules", AWKWARD, ids=str)
def test_the_two_best_responses_agree(name, rules):
    found = best_response(load_player(name, name), rules)
    assert found[:2] == pytest.approx(by_tree(name, rules), abs=1e-9)


def test_only_what_an_agent_cannot_see_is_merged():
    class Superstitious(Player):
        """Its play depends on exactly which cards it has captured."""

        traits = Traits(has_policy=True)

        def policy(self, views, moves):
            piles = views.states["piles"][np.arange(len(views)), views.states["seat"]]
            return moves.normalised(1.0 + (moves.codes + piles[moves.owners]) % 7)

    rules = AWKWARD[1]
    assert best_response(Superstitious(), rules)[:2] == pytest.approx(
        by_tree(Superstitious(), rules)
    )


def test_ones_own_agent_can_declare_that_it_reads_no_earlier_deal():
    class Follower:
        """It reads the last move, but only within a deal."""

        def act(self, view, rng):
            return view.legal_moves()[np.argmax(self.probabilities(view))]

        def probabilities(self, view):
            is_mid_deal, count = sum(view.hand_sizes) < 4, len(view.legal_moves())
            card = view.history[-1].card if is_mid_deal else 0
            return np.eye(count)[card % count]

    class Declared(Follower):
        reads_history = False

    traits = [load_player("it", kind()).traits for kind in (Follower, Declared)]
    assert [goes_by_deals(each, EIGHT) for each in traits] == [False, True]
    assert agents.best_response_score(Declared(), EIGHT) == pytest.approx(
        agents.best_response_score(Follower(), EIGHT), abs=1e-12
    )


def test_a_policy_that_gets_the_history_gets_the_true_one():
    def by_first_cards(observations, masks, history):
        pairs = zip(masks, history[:, :2, 2].sum(axis=1), strict=True)
        return [np.flatnonzero(mask)[number % mask.sum()] for mask, number in pairs]

    agent = agents.from_policy(by_first_cards, history=True)
    assert agents.best_response_score(agent, EIGHT) == pytest.approx(0.669246, abs=1e-6)


def test_nash_is_minis_solution():
    leader, dealer = by_tree("nash", MINI)
    assert (leader + dealer) / 2 < 0.50002 and leader == pytest.approx(0.350206, abs=2e-6)
    seats = [agents.best_response_score("nash", MINI, seat) for seat in ("leader", "dealer", None)]
    assert seats == pytest.approx([leader, dealer, (leader + dealer) / 2])
    results = agents.tournament(["nash", "expert"], MINI, decks=3000)
    assert results["nash"].score_low > 0.5 and not results.faults


def test_it_agrees_with_openspiel():
    pyspiel = pytest.importorskip("pyspiel")
    from open_spiel.python.algorithms import expected_game_score, exploitability  # noqa: PLC0415

    import osprey_env.openspiel  # noqa: F401, PLC0415 (an extra)
    from osprey_env.envs.openspiel_game import parameters_of  # noqa: PLC0415

    game, solution = pyspiel.load_game("python_osprey", parameters_of(SIX)), agents.solve(SIX, 1e-3)
    policy = agents.to_openspiel(solution.agent, game)
    returns = expected_game_score.policy_value(game.new_initial_state(), [policy] * 2)
    assert returns[0] + 0.5 == pytest.approx(solution.value, abs=solution.exploitability)
    assert exploitability.exploitability(game, policy) == pytest.approx(
        solution.exploitability, abs=1e-12
    )


def test_a_moves_value_is_what_it_leads_to():
    """In play against the equilibrium, the mean loss of value is all that is lost."""
    nash, rng, count = load_player("it", "nash"), np.random.default_rng(0), 4000
    tables, losses = Tables(MINI, count, 0, autoreset=False), np.zeros(count)
    while not tables.is_over.all():
        views = tables.views(np.arange(count))
        moves, is_ours = views.legal_moves(), tables.seats == 0
        losses_by_row = -moves.below_best(nash.values(views, np.zeros(count, int)))
        logits = np.where(is_ours[moves.owners], 0, np.log(nash.policy(views, moves) + 1e-300))
        places = moves.best(logits + rng.gumbel(size=len(moves)))
        losses += is_ours * losses_by_row[moves.offsets[:-1] + places]
        tables.choose(places)
    total = losses + tables.scores[:, 0]
    assert abs(total.mean() - 0.5) < 3.5 * total.std() / count**0.5 < losses.mean() / 3


def test_values_agree_with_the_solution_at_the_first_move():
    solution = agents.solve(rules := AWKWARD[2], 1e-7)
    views = [
        Game(rules, deck=[first, *rest[:1], second, *rest[1:]]).view()
        for first, second in itertools.combinations(rules.cards, 2)
        for rest in [sorted({*rules.cards} - {first, second})]
    ]
    advice = [agents.advise(solution.agent, view, np.random.default_rng(0)) for view in views]
    assert np.mean([each.ranking[0][1] for each in advice]) == pytest.approx(
        solution.value, abs=1e-6
    )
    for (ranking, unit), shares in ((each, each.probabilities) for each in advice):
        assert sum(shares[move] * value for move, value in ranking) == pytest.approx(
            ranking[0][1], abs=1e-4
        )
        assert unit == "expected score"


def test_it_refuses_other_rules_and_a_deal_without_its_moves(refusal):
    nash, rng = agents.load("nash"), np.random.default_rng(0)
    with pytest.raises(OspreyError, match="plays only Mini"):
        nash.act(Game(EIGHT, 0).view(), rng)
    assert "nash plays only Mini" in refusal("evaluate", "nash", "greedy", "--rounds", 2)
    flags = ["--variant", "mini", "--adviser", "nash", "--table", "Ac", "4d", "3c"]
    assert "needs the moves of this deal" in refusal("advise", *flags, "--hand", "2c", "5d")


def test_it_solves_a_position_that_no_play_reaches():
    rules = Rules(
        variant="mini", cards="Ac Ad 2c 2d 3c 3d 4c 4d 5c 5d 6c 6d", table_size=0, hand_size=1
    )
    game = Game.from_position(rules, ["2d", "2c"], "Ac Ad 3c 3d", piles=["", "4c 4d"], seed=0)
    agent, rng = agents.solve(rules, 1e-3).agent, np.random.default_rng(0)
    assert 0 < agents.advise(agent, game.view(), rng).ranking[0][1] < 1


def test_threads_change_no_byte_and_a_stopped_solve_goes_on(tmp_path):
    rules, calls = THREE_DEALS, []
    agents.solve(rules, threads=3, progress=lambda *work: calls.append(work)).save(
        tmp_path / "whole"
    )
    assert calls[-1][0] == calls[-1][1]

    def stop(done, total):
        stops.append(done)
        raise KeyboardInterrupt

    stops = []
    for _ in range(1000):
        with contextlib.suppress(KeyboardInterrupt):
            agents.solve(rules, out=tmp_path / "parts", threads=1, progress=stop)
            break
        if len(stops) == 2:
            with pytest.raises(OspreyError, match="not solved yet"):
                agents.load(tmp_path / "parts")
    assert len(stops) > 10 and stops == sorted(set(stops))
    assert (tmp_path / "parts").read_bytes() == (tmp_path / "whole").read_bytes()
    with pytest.raises(OspreyError, match="another solve"):
        agents.solve(rules, 1e-3, out=tmp_path / "parts")


def test_a_stored_solution_plays_as_it_did():
    agent, fresh = agents.load(SAMPLES / "solution-1.safetensors"), agents.solve(EIGHT).agent
    views = Views.of([Game(EIGHT, seed).view() for seed in range(20)])
    first, *others = (
        np.concatenate([*map(each.probabilities, views)])
        for each in (agent, fresh, pickle.loads(pickle.dumps(agent)))
    )
    assert all(each == pytest.approx(first, abs=1e-3) for each in others)
    assert agents.best_response_score(agent, EIGHT) < 0.5 + 1e-5


def test_a_file_with_impossible_positions_is_refused(tmp_path):
    description, tensors = read_tensors(SAMPLES / "solution-1.safetensors", "solution", 1)
    for column, value in ((0, -1), (0, 0), (1, 1 << 40), (3, 1 << 60)):
        positions = tensors["positions"].copy()
        positions[5, column] = value
        write_tensors(tmp_path / "bad", description, {"positions": positions})
        with pytest.raises(OspreyError, match="damaged"):
            agents.load(tmp_path / "bad")


def test_alike_cards_are_single_ranks_but_whole_suits_under_a_prime():
    def classes(rules):
        return [(clubs.bit_count(), suits) for clubs, suits in alike_cards(rules) if suits[1:]]

    assert classes(Rules()) == [(1, [2, 3] if rank == 9 else [1, 2, 3]) for rank in range(13)]
    assert classes(Rules(variant="scopa")) == [(13, [0, 2, 3])]


def test_the_estimate_of_a_size_is_near_the_truth():
    for rules in (MINI, EIGHT, AWKWARD[2]):
        estimate = sum(each.positions for each in deal_sizes(rules))
        assert 1 / 15 < estimate / agents.solve(rules, 0.1).positions < 15


def test_the_command(osprey, refusal):
    code, out, _ = osprey("solve", "--variant", "mini", "--out", "solved/mini", "--json")
    assert code == 0 and json.loads(out)["value"] == pytest.approx(0.350206, abs=1e-5)
    assert "0.3502" in osprey("exploit", "solved/mini", "--exact", "--variant", "mini").out
    position = ["--variant", "mini", "--hand", "2c", "5d", "--table", "Ac", "4d"]
    assert "probability" in osprey("advise", "--adviser", "solved/mini", *position).out
    assert "too large for solving" in refusal("solve")
    pack = " ".join(rank + suit for rank in "A234567" for suit in "cd")
    assert "in one deal" in refusal("solve", "--cards", pack, "--hand-size=7", "--table-size=0")
    assert "2 players and 1 round" in refusal("solve", "--variant", "mini", "--players", "3")
