"""Every kind of player keeps the one contract, in every place that takes a player."""

import contextlib
import warnings
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import agents
from agents.analysis.datasets.collection import Collection
from agents.arena.running.executors import open_pool
from agents.players.wrappers.wrapper import Wrapper
from agents.training.league.league_games import LeagueGames
from agents.training.league.members import League
from osprey_env import Game, OspreyError, Rules, Tables, Views
from osprey_env.core.players.player import Player
from osprey_env.core.players.player_agent import PlayerAgent
from tests.agents.players.kinds import KINDS, Remembering, Telling, player, rules_for
from tests.helpers import positions, slow_except

EVERYDAY = ["ppo", "act_batch", "program", "team that remembers"]
# Each of these gets into its process in another way. `test_on_workers` pickles all the kinds.
TIMED = [
    *EVERYDAY,
    *("champion:worlds=3", "module file", "py function", "team with a program", "nash", "new_game"),
    *("from_text", "recurrent sb3", "OpenSpiel policy", "OpenSpiel bot", "timed"),
]
SIX_CARDS = Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d", table_size=0)
CLASSIC_ONLY = {"ppo-1", "mlp file", "sb3"}


@pytest.fixture(params=slow_except(EVERYDAY, KINDS))
def kind(request):
    return request.param


@pytest.fixture
def agent(kind):
    with contextlib.closing(player(made := KINDS[kind]())):
        yield made


@pytest.fixture
def rules(kind):
    return rules_for(kind)


@pytest.fixture
def views(rules):
    games = (game for game in positions(rules, 0) if game.turn % 5 == 0)
    return Views.of([game.view() for game in games])


def rng():
    return np.random.default_rng(0)


def test_a_move_depends_on_its_view_and_seed_alone(agent, views):
    seeds, own = np.arange(len(views)), player(agent)
    codes, faults, _ = own.choose(views, seeds)
    assert not faults and not list(views.refusals(codes))
    alone = [own.choose(views[row : row + 1], seeds[row : row + 1]).codes for row in seeds]
    assert np.concatenate(alone).tolist() == codes.tolist()


def test_it_does_what_its_traits_promise(agent, views):
    own, moves, seeds = player(agent), views.legal_moves(), np.arange(len(views))
    is_chosen = moves.certain(own.choose(views, seeds).checked()) == 1
    face = PlayerAgent(own)
    assert hasattr(face, "probabilities") == own.traits.has_policy
    assert hasattr(face, "new_game") == (own.traits.memory == "turns") != hasattr(face, "act_batch")
    if own.traits.has_policy:
        policy = own.policy(views, moves)
        assert np.bincount(moves.owners, policy) == pytest.approx(1) and policy[is_chosen].all()
    if own.traits.unit:
        values = np.nan_to_num(own.values(views, seeds), nan=-np.inf)
        assert moves.below_best(values)[is_chosen].min() >= -1e-4 * (own.traits.reads == "position")
    if own.traits.has_logits:
        assert moves.softmax(own.logits(views, moves))[is_chosen].min() > 0


def test_a_wrapper_forwards_all_of_the_contract_that_does_not_bypass_it():
    contract = {name for name in vars(Player) if not name.startswith("_")}
    forwarded = {*vars(Wrapper), *vars(Wrapper(player("greedy")))}
    assert contract - forwarded == {"members", "choose_one"}


def test_act_plays_a_whole_game(agent, rules):
    game, own, generator = Game(rules, 0), PlayerAgent(player(agent)), rng()
    while not game.is_over:
        game.play(own.act(game.view(), generator))
    assert len(game.history) == rules.turns


def test_in_a_tournament_and_its_audit(agent, rules, tmp_path, caplog):
    with warnings.catch_warnings(action="error"):
        first, again = (
            agents.tournament([agent, "greedy"], rules, decks=1, out=tmp_path / "results")
            for _ in range(2)
        )
    assert not first.faults and first.standings == again.standings and "Reusing" in caplog.text


@pytest.mark.parametrize("kind", slow_except(EVERYDAY, TIMED))
def test_under_a_time_limit(kind, agent, rules):
    if kind == "OpenSpiel bot":  # It cannot be pickled.
        with pytest.raises(OspreyError, match="enter it as py: code"):
            agents.tournament([agent, "greedy"], rules, decks=1, move_timeout=60)
        return
    timed, free = (
        agents.tournament([agent, "greedy"], rules, decks=1, move_timeout=limit)
        for limit in (60, None)
    )
    assert timed.standings == free.standings


@pytest.mark.filterwarnings("ignore:concurrency does nothing")
def test_with_questions_in_flight(agent, rules):
    together, alone = (
        agents.tournament([agent, "greedy"], rules, decks=2, concurrency=count) for count in (3, 1)
    )
    assert not together.faults and together.standings == alone.standings


@pytest.mark.slow
@pytest.mark.parametrize("rules", [Rules(), Rules(4, 2)], ids=str)
def test_on_workers(rules):
    kinds = [name for name in KINDS if rules_for(name) == rules and "OpenSpiel" not in name]
    entrants = {name: KINDS[name]() for name in kinds}
    there, here = (
        agents.tournament(entrants, rules, decks=1, schedule="gauntlet", workers=workers)
        for workers in (2, 1)
    )
    assert not there.faults and there.standings == here.standings


def test_as_a_partner(kind, agent):
    if kind.startswith("team"):
        with pytest.raises(OspreyError, match="single agents"):
            agents.partners(agent, agent)
    elif kind != "nash":  # It plays only a game for two.
        team = agents.partners(agent, Telling())
        assert not agents.tournament([team, "greedy"], Rules(4, 2), decks=1).faults


def test_in_playouts(agent, rules):
    tables = Tables(rules, 2, seed=0, autoreset=False)
    tables.play_out([agent, agents.load("greedy")], rng())
    assert tables.scores.sum(axis=1).tolist() == [1, 1]


@pytest.mark.parametrize("count", [None, 2])
def test_in_an_environment(agent, rules, count):
    options = {"rules": rules, "opponent": agent, "actions": "moves"}
    name = "osprey_env:Osprey-v0"
    env = gymnasium.make_vec(name, count, **options) if count else gymnasium.make(name, **options)
    env.reset(seed=0)
    ends = [env.step(np.zeros(count or (), int))[2] for _ in range(rules.turns // rules.players)]
    assert np.all(ends[-1]) and not np.any(ends[:-1]) and env.unwrapped.opponent is agent


def test_in_the_league(agent, rules):
    league = League({"it": player(agent)}, has_self=False)
    config = agents.TrainConfig(**rules.stored(), tables=2)
    games, finished = LeagueGames(config, league, 0), 0
    for _ in range(rules.turns + 5):
        finished += games.step(np.zeros_like(games.turns().seats)).finished.sum()
    assert finished >= 2


def test_in_a_dataset(agent, rules):
    with open_pool() as pool:
        (arrays,) = Collection([agent], rules, 1, 0, "win").play(pool, lambda *_: None)
    assert arrays["scores"].sum() == rules.players / rules.sides


def test_as_an_adviser(agent, views):
    ranking = agents.advise(agent, views[1], rng()).ranking
    assert sorted(move for move, _ in ranking) == views[1].legal_moves()


@pytest.mark.filterwarnings("ignore:The agent gives no probabilities", "ignore:.*was trained for")
def test_under_a_best_response(kind, agent):
    if kind in (*CLASSIC_ONLY, "nash") or kind.startswith("team"):
        with pytest.raises(OspreyError, match=r"was trained for|needs teams|plays only"):
            agents.best_response_score(agent, SIX_CARDS)
    elif kind.startswith(("act", "refereed", "from_policy", "from_scorer with seeds")):
        with pytest.raises(OspreyError, match="two different moves in one view"):
            agents.best_response_score(agent, SIX_CARDS)
    else:
        assert 0.5 - 1e-9 <= agents.best_response_score(agent, SIX_CARDS) < 1


def test_on_the_page(agent, rules):
    pytest.importorskip("fastapi")
    from agents.web.lobby import Lobby  # noqa: PLC0415 (an extra)

    lobby = Lobby({"it": agent}, rules, 0)
    session = lobby.live_game(lobby.start_game(rules, ["it"], None)).session
    while session.is_agents_turn:
        session.advance()
    assert (
        session.game.forfeiter is None and session.walkthrough.advice(0, lobby.agents["it"]).ranking
    )


def test_as_a_bot_of_openspiel(agent, rules):
    pyspiel = pytest.importorskip("pyspiel")
    import osprey_env.openspiel  # noqa: F401, PLC0415 (an extra)
    from osprey_env.envs.openspiel_game import parameters_of  # noqa: PLC0415

    game = pyspiel.load_game("python_osprey", parameters_of(rules))
    bot, state = agents.to_openspiel(agent, game, seed=0), game.new_initial_state()
    while not state.is_terminal():
        state.apply_action(state.legal_actions()[0] if state.is_chance_node() else bot.step(state))
    assert sum(state.returns()) == 0


def first_move(features):
    return np.zeros(len(features))


class FirstMoves:
    def act(self, view, rng):
        return view.legal_moves()[0]

    def act_batch(self, views, seeds):
        return [view.legal_moves()[0] for view in views]


@pytest.mark.parametrize(
    "function_agent",
    [
        agents.from_scorer(first_move),
        agents.from_policy(lambda _, masks: 0 * masks[:, 0], actions="moves"),
    ],
    ids=["from_scorer", "from_policy"],
)
def test_a_sequential_test_stops_as_early_with_a_function_as_with_act_batch(function_agent):
    given, own = (
        agents.tournament([each, "ppo"], until_decided=True)
        for each in (function_agent, FirstMoves())
    )
    assert given.games == own.games < 1000


@pytest.mark.parametrize("kind", ["team that remembers", "recurrent sb3"])
def test_act_follows_each_game_as_new_game_would(kind):
    agent, rules = KINDS[kind](), rules_for(kind)
    for seed in range(2):
        game, own = (
            Game(rules, seed),
            [agent.new_game(rules, seat) for seat in range(rules.players)],
        )
        while not game.is_over:
            move = agent.act(game.view(), rng())
            assert move == own[game.seat].act(game.view(), rng())
            game.play(move)


def test_advice_gives_an_agents_own_probabilities():
    class Leaning(Telling):
        def probabilities(self, view):
            return [0.001, 0.699, 0.3, 0]

    view = Game.from_position(Rules(), ["8d 3d Kd Kh", "Jc Jd Jh"], "Qh Qs 9d 9h 10h").view()
    moves, advice = view.legal_moves(), agents.advise(Leaning(), view, rng())
    assert [move for move, _ in advice.ranking] == [moves[place] for place in (1, 2, 0, 3)]
    assert [share for _, share in advice.ranking] == pytest.approx([0.699, 0.3, 0.001, 0])
    assert advice.unit == "probability"


def test_callers_that_share_a_player_do_not_share_its_memory():
    team = agents.partners(Remembering(), Remembering())
    options = {"rules": Rules(4, 2), "opponent": team, "actions": "moves", "seat": 0}
    envs = [gymnasium.make_vec("osprey_env:Osprey-v0", 2, **options) for _ in range(2)]
    for env in envs:
        env.unwrapped.opponent = team  # Gymnasium has copied the one in its arguments.
        env.reset(seed=0)
    for _ in range(12):
        first, second = (env.step(np.zeros(2, int))[0]["observation"] for env in envs)
        assert (first == second).all()


def test_what_a_person_sets_on_a_built_in_agent_is_obeyed():
    agent, asked = agents.load("random"), []
    agent.name, agent.act = "mine", lambda view, rng: asked.append(view) or view.legal_moves()[0]
    env = gymnasium.make("osprey_env:Osprey-v0", actions="moves").unwrapped
    env.opponent = agent
    env.reset(seed=0)
    while not env.step(0)[2]:
        pass
    assert len(asked) == 24

    told = agents.from_policy(lambda _, masks, seeds: seeds % masks.sum(1), actions="moves")
    told.probabilities = Telling().probabilities
    scores = [agents.best_response_score(each, SIX_CARDS) for each in (told, "random")]
    assert scores[0] == pytest.approx(scores[1])


def test_one_partners_failing_end_game_does_not_cost_the_other_its_own():
    ended = []

    def maker(end_game):
        made = SimpleNamespace(act=FirstMoves().act, end_game=end_game)
        return SimpleNamespace(new_game=lambda rules, seat: made)

    team = agents.partners(maker(lambda view: 1 / 0), maker(ended.append))
    with pytest.warns(UserWarning, match="end_game failed"):
        assert agents.tournament([team, "greedy"], Rules(4, 2), decks=1).games == len(ended)


@pytest.mark.parametrize(
    "kind", ["from_scorer", "from_text", "greedy", "program", "team with code"]
)
def test_an_agent_can_be_given_a_hash(kind):
    agent = KINDS[kind]()
    agent.weights_hash = "v1"
    results = agents.tournament({"it": agent, "other": "greedy"}, rules_for(kind), decks=1)
    assert (results["it"].weights_hash, results["other"].weights_hash) == ("v1", None)
