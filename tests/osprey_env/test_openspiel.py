import copy
import itertools
import pickle
from collections import Counter

import numpy as np
import pytest

import agents
from osprey_env import Game, IllegalMove, OspreyError, Rules
from tests import referee
from tests.helpers import (
    EVERY_TABLE,
    EVERY_VARIANT,
    EXAMPLE_GAMES,
    ODD_GAME,
    OTHER_ODD_GAME,
    after,
    house_rules,
    run_python,
    slow,
    slow_except,
    with_hidden_cards_swapped,
)

pyspiel = pytest.importorskip("pyspiel")

from open_spiel.python import policy, rl_environment  # noqa: E402
from open_spiel.python.algorithms import (  # noqa: E402
    evaluate_bots,
    exploitability,
    generate_playthrough,
    ismcts,
    mcts,
)
from open_spiel.python.bots import uniform_random  # noqa: E402

import osprey_env.openspiel  # noqa: E402, F401
from osprey_env.envs.openspiel_game import parameters_of  # noqa: E402

SIX = Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d", table_size=0)
GAMES = [*EVERY_VARIANT, *EVERY_TABLE[1:], Rules(3, variant="escoba", rounds=3)]
GAMES += [rules for rules in map(house_rules, range(12)) if not rules.target]
GAMES += [Rules(variant="mini", target=5), Rules(variant=ODD_GAME), Rules(variant=OTHER_ODD_GAME)]
every_game = pytest.mark.parametrize("rules", slow_except(EVERY_VARIANT[:3], GAMES), ids=str)


def load(rules):
    return pyspiel.load_game("python_osprey", parameters_of(rules))


def states(game, seed):
    state, rng = game.new_initial_state(), np.random.default_rng(seed)
    while not state.is_terminal():
        yield state
        outcomes = state.chance_outcomes() if state.is_chance_node() else None
        actions, chances = (
            zip(*outcomes, strict=True) if outcomes else (state.legal_actions(), None)
        )
        state = state.child(rng.choice(actions, p=chances))
    yield state


@every_game
def test_openspiels_own_test_passes(rules):
    pyspiel.random_sim_test(load(rules), num_sims=1, serialize=True, verbose=False)


@every_game
def test_a_resampled_state_looks_the_same_and_its_history_replays(rules):
    game, sampler = load(rules), pyspiel.UniformProbabilitySampler(0, 0.0, 1.0)
    decisions = (state for state in states(game, 1) if not state.is_chance_node())
    for number, state in enumerate(itertools.islice(decisions, 0, None, 5)):
        player = state.current_player() if number % 2 and not state.is_terminal() else 0
        twin = state.resample_from_infostate(player, sampler)
        assert twin.view(player) == state.view(player)
        assert twin.information_state_string(player) == state.information_state_string(player)
        assert twin.information_state_tensor(player) == state.information_state_tensor(player)


def test_parameters_are_the_rules_and_survive_pickling():
    game = pyspiel.load_game("python_osprey(variant=scopone,hand_size=10,table_size=0)")
    assert game.rules == Rules(variant="scopone", hand_size=10, table_size=0)
    assert pyspiel.load_game("python_osprey").rules == Rules()
    *_, state = itertools.islice(states(game, 0), 45)
    twin = pickle.loads(pickle.dumps(game))
    assert twin.rules == game.rules and twin.new_initial_state().is_chance_node()
    for other in (pickle.loads(pickle.dumps(state)), copy.deepcopy(state)):
        assert (str(other), other.history()) == (str(state), state.history())
    with pytest.raises(OspreyError, match="from 2 to 6"):
        pyspiel.load_game("python_osprey", {"players": 7})
    with pytest.raises(IllegalMove, match="chance cannot deal 10s"):
        game.new_initial_state().apply_action(39)


def test_a_game_from_a_file_keeps_its_definition_in_its_parameters():
    game = pyspiel.load_game("python_osprey", {"variant": str(EXAMPLE_GAMES[0])})
    assert ".toml" not in str(game)
    for twin in (pickle.loads(pickle.dumps(game)), pyspiel.load_game(str(game))):
        assert twin.rules.variant == Rules.from_file(EXAMPLE_GAMES[0]).variant


def test_chance_deals_each_fit_table_and_hand_equally_often():
    rules = Rules(variant="pasur", cards="Jc Qc Qd Qh Kc Ac 2c 3c", hand_size=2, table_size=3)
    chances, branches = Counter(), [(load(rules).new_initial_state(), 1)]
    for state, reach in branches:
        if state.is_chance_node():
            branches += [
                (state.child(card), reach * each) for card, each in state.chance_outcomes()
            ]
        else:
            chances[state.node.game.table, state.node.game.hands] += reach
    tables = [t for t in itertools.combinations(rules.cards, 3) if referee.is_fit(t, "pasur")]
    assert len(chances) == len(tables) * 10 * 3
    assert list(chances.values()) == pytest.approx([1 / len(chances)] * len(chances))


def test_information_states_have_perfect_recall_and_no_more():
    """Over the whole tree: strings, tensors and views all part the decisions alike."""
    rules = Rules(variant="mini", cards="Ac Ad 2c 3c 3d", table_size=0, capture="optional")
    seen, branches = set(), [(load(rules).new_initial_state(), ((), ()))]
    for state, pasts in branches:
        player = state.current_player()
        if player >= 0:
            known = state.information_state_string()
            seen.add(
                (known, tuple(state.information_state_tensor()), state.view(player), pasts[player])
            )
        for action in state.legal_actions():
            later = [
                (*past, (known, action)) if at == player else past for at, past in enumerate(pasts)
            ]
            branches.append((state.child(action), later))
    assert all(len({each[part] for each in seen}) == len(seen) for part in range(3))


def test_earlier_rounds_are_remembered():
    game = load(Rules(cards="Ac Ad 2c 2d", hand_size=2, table_size=0, rounds=2))
    known = {
        (state.information_state_string(0), tuple(state.information_state_tensor(0)))
        for seed in range(60)
        for state in states(game, seed)
        if not state.is_chance_node()
    }
    assert len({text for text, _ in known}) == len({tensor for _, tensor in known}) == len(known)


@pytest.mark.filterwarnings("ignore:The agent gives no")
@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("greedy", Rules(variant="mini", cards="Ac Ad 2c 3c", table_size=0)),
        *(slow(name, SIX) for name in ("greedy", "search:worlds=1", "trained@mixed")),
    ],
    ids=str,
)
def test_openspiels_exploitability_agrees_with_ours(name, rules, shared):
    if name.startswith("trained"):
        config = agents.TrainConfig(**SIX.stored(), steps=1)
        name = name.replace("trained", str(shared("six", lambda at: agents.train(config, at))))
    game = load(rules)
    theirs = exploitability.exploitability(game, agents.to_openspiel(name, game))
    assert theirs == pytest.approx(agents.best_response_score(name, rules) - 0.5, abs=1e-9)


def test_an_agent_is_the_same_after_going_there_and_back():
    rules, expert = Rules(3, capture="optional", rounds=2), agents.load("expert")
    back = agents.from_openspiel(agents.to_openspiel(expert, load(rules)))
    for moves in range(0, 96, 7):
        view = after(rules, moves, moves).view()
        assert back.probabilities(view) == pytest.approx(expert.probabilities(view))


def searcher(game, simulations):
    rng = np.random.RandomState(0)
    return ismcts.ISMCTSBot(
        game, mcts.RandomRolloutEvaluator(1, rng), 1.0, simulations, random_state=rng
    )


@pytest.mark.slow
def test_its_ismcts_plays_full_osprey_there_and_here():
    game = load(Rules())
    bots = [searcher(game, 3), agents.to_openspiel("expert", game, seed=0)]
    bots[0].restart_at = lambda state: None
    returns = evaluate_bots.evaluate_bots(game.new_initial_state(), bots, np.random.RandomState(0))
    assert sorted(returns) in ([-0.5, 0.5], [0, 0])
    assert not agents.tournament([agents.from_openspiel(bots[0]), "random"], decks=1).faults


def test_bots_with_a_seat_of_their_own_come_as_a_list():
    rules = Rules(3, variant="scopa")
    bots = [pyspiel.make_uniform_random_bot(player, 0) for player in range(3)]
    assert not agents.tournament([agents.from_openspiel(bots), "random"], rules, decks=1).faults


def test_a_visitor_cannot_see_the_hidden_cards():
    class Peeker(pyspiel.Bot):
        def step(self, state):
            shown.append(str(state) + str(state.history()))
            return state.legal_actions()[0]

    game = after(Rules(), 0, 3)
    agent, shown = agents.from_openspiel(Peeker()), []
    for each in (game, with_hidden_cards_swapped(game, game.seat, np.random.default_rng(0))):
        agent.act(each.view(), np.random.default_rng(0))
    assert shown[: len(shown) // 2] == shown[len(shown) // 2 :]


def test_what_cannot_cross_is_refused():
    uniform, rng = (
        agents.from_openspiel(policy.UniformRandomPolicy(load(SIX))),
        np.random.default_rng(0),
    )
    with pytest.raises(OspreyError, match=r"it was made for Rules.*variant='mini'"):
        uniform.probabilities(Game(seed=0).view())
    with pytest.raises(OspreyError, match="began in mid-round"):
        uniform.act(Game.from_position(SIX, ["Ac", "Ad 2c"], "2d", dealer=1).view(), rng)
    with pytest.raises(OspreyError, match="needs a policy or a bot"):
        agents.from_openspiel("greedy")
    with pytest.raises(OspreyError, match="must be a"):
        agents.to_openspiel("greedy", pyspiel.load_game("kuhn_poker"))


def test_its_rl_environment_runs():
    env = rl_environment.Environment(load(Rules(variant="mini")))
    step = env.reset()
    while not step.last():
        step = env.step([step.observations["legal_actions"][step.current_player()][0]])
    assert sum(step.rewards) == 0


def test_a_cpp_policy_enters():
    uniform = agents.from_openspiel(pyspiel.UniformRandomPolicy(load(SIX)))
    expected = agents.best_response_score("random", SIX)
    assert agents.best_response_score(uniform, SIX) == pytest.approx(expected)


def test_bots_that_would_crash_or_play_another_seat_are_refused():
    game = load(SIX)
    search = pyspiel.MCTSBot(game, pyspiel.RandomRolloutEvaluator(1, 0), 1, 5, 10, False, 0, False)
    for bot, cause in (
        (search, "its Python ones"),
        (pyspiel.make_uniform_random_bot(0, 0), "list"),
    ):
        with pytest.raises(OspreyError, match=cause):
            agents.from_openspiel(bot)
    second = agents.from_openspiel(uniform_random.UniformRandomBot(1, np.random.RandomState(0)))
    with pytest.raises(OspreyError, match="belongs to another player"):
        second.act(Game(SIX, 0).view(), np.random.default_rng(0))


def test_an_agent_as_a_policy_says_what_is_assumed_and_answers_for_the_mover_only():
    game = load(SIX)
    state = next(each for each in states(game, 0) if not each.is_chance_node())
    ours = agents.to_openspiel("search:worlds=1", game)
    with pytest.warns(match="gives no probabilities"):
        ours.action_probabilities(state)
    with pytest.raises(OspreyError, match="only for the player who is to move"):
        ours.action_probabilities(state, 1)


@pytest.mark.parametrize("rules", [SIX, slow(Rules(4, 2, variant="scopa", rounds=2))], ids=str)
def test_openspiel_writes_a_playthrough_that_replays(rules):
    pytest.importorskip("absl.flags").FLAGS.mark_as_parsed()  # As its own script would.
    text = generate_playthrough.playthrough(str(load(rules)), None, seed=0)
    actions = generate_playthrough._playthrough_params(text.splitlines())["action_sequence"]
    assert "IsTerminal() = True" in text
    assert generate_playthrough.playthrough(str(load(rules)), actions) == text


@pytest.mark.slow
def test_a_policy_plays_on_workers_that_have_no_main_module_to_import():
    done = run_python("""
import pyspiel, agents, osprey_env.openspiel
from open_spiel.python import policy
game = pyspiel.load_game("python_osprey(variant=mini)")
visitor = agents.from_openspiel(policy.UniformRandomPolicy(game))
print(agents.tournament([visitor, "greedy"], game.rules, decks=20, workers=2).faults)
""")
    assert done.stdout == "[]\n", done.stderr
