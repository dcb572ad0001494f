import importlib
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import special, stats

import agents
from osprey_env import Game, OspreyError, Rules, osprey_v0
from tests.helpers import after, slow

jax = pytest.importorskip("jax")
jnp, osprey_jax = jax.numpy, importlib.import_module("osprey_env.jax")

KEY = jax.random.key(0)
MINI = Rules(variant="mini")


def keys(*shape):
    return jax.random.split(KEY, shape)


def any_action(state, key):
    return jax.random.categorical(key, jnp.log(state.legal_action_mask))


def played(env, key, steps):
    """The last state and all the states of random play."""

    def turn(state, key):
        return (env.step(state, any_action(state, key)),) * 2

    return jax.lax.scan(turn, env.init(key), jax.random.split(key, steps))


def part(tree, index):
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], tree)


def assert_equal(first, second):
    jax.tree.map(np.testing.assert_array_equal, first, second)


@pytest.mark.parametrize("opponent", [None, slow("expert")])
def test_nested_vmap_and_scan_give_what_single_calls_give(opponent):
    env = osprey_jax.make(MINI, autoreset=True, history=True, opponent=opponent)
    _, states = jax.jit(jax.vmap(jax.vmap(lambda key: played(env, key, 30))))(keys(2, 3))
    state, step = env.init(keys(2, 3)[1, 2]), jax.jit(env.step)
    for turn, key in enumerate(jax.random.split(keys(2, 3)[1, 2], 30)):
        old, action = state, any_action(state, key)
        state = step(old, action)
        assert_equal(state, part(states, (1, 2, turn)))
        assert_equal(state, step(old, action))
    assert states.terminated.sum() >= 12 and not states.truncated.any()
    assert (states._step_count[states.terminated] == 0).all() and states._step_count.max() > 2
    assert (states.legal_action_mask.sum(-1) <= 6).all()
    assert len(np.unique(states.observation[states.terminated], axis=0)) >= 11


def test_one_state_can_take_every_action_at_once_and_illegal_ones_forfeit():
    env, game = osprey_jax.make(reward="win"), Game(seed=1)
    actions = jnp.arange(-2, 54)
    states = jax.vmap(env.step, (None, 0))(env.from_game(game), actions)
    assert (~states.terminated).tolist() == [0, 0, *game.action_mask(), 0, 0]
    assert states.rewards[0].tolist() == [float(seat != game.seat) for seat in range(2)]
    assert env.step(env.from_game(game), 2**32 + int(game.action_mask().argmax())).terminated


def test_a_new_state_has_the_names_and_types_that_pgx_requires():
    env = osprey_jax.make(opponent="greedy")
    state = env.init(jax.random.PRNGKey(0))
    assert (state.env_id, env.id, env.version) == ("osprey", "osprey", "v0")
    fields = state.current_player, state._step_count, state.rewards, state.legal_action_mask
    assert [each.dtype for each in fields] == [np.int32, np.int32, np.float32, np.bool_]
    assert not (state.rewards.any() or state._step_count or state.terminated or state.truncated)


def test_a_finished_or_stopped_game_stays_as_it_is_and_pays_nothing_more():
    env = osprey_jax.make(MINI)
    last, states = played(env, KEY, 30)
    end = int(states.terminated.argmax())
    assert states.terminated[end:].all() and states.legal_action_mask[end:].all()
    assert not states.rewards[end + 1 :].any() and last._step_count == end + 1
    assert_equal(env.step(last, 0, KEY), last)
    for flag in ("truncated", "terminated"):
        stopped = env.init(KEY).replace(**{flag: jnp.array(True)})
        expected = stopped.replace(legal_action_mask=jnp.ones(52, bool))
        for action in (any_action(stopped, KEY), stopped.legal_action_mask.argmin()):
            assert_equal(env.step(stopped, action, KEY), expected)
        assert env.resample(expected, 0, KEY).legal_action_mask.all()


def test_autoreset_replaces_a_stopped_game_and_pays_nothing_for_it():
    env = osprey_jax.make(autoreset=True)
    state, _ = played(env, KEY, 5)
    forfeited = env.step(state, -1)
    expected = forfeited.replace(terminated=False, rewards=np.zeros(2))
    for action in (any_action(state, KEY), -1):
        assert_equal(env.step(state.replace(truncated=jnp.array(True)), action), expected)
    resampled = env.resample(forfeited, forfeited.current_player, KEY)
    assert_equal(resampled.legal_action_mask, forfeited.legal_action_mask)


@pytest.mark.parametrize(
    "rules", [Rules(capture="optional", table_size=8), slow(Rules(variant="scopone", rounds=2))]
)
def test_moves_as_actions_follow_the_pettingzoo_environment(rules):
    theirs = osprey_v0.raw_env(rules, actions="moves", history=True)
    theirs.reset(seed=3)
    env, pages = osprey_jax.make(rules, actions="moves", history=True), 0
    state, step = env.from_game(theirs.game), jax.jit(env.step)
    while not theirs.game.is_over:
        seen = theirs.last()[0]
        ours = state.observation, state.legal_action_mask, state.history
        assert_equal(ours, (seen["observation"], seen["action_mask"] == 1, seen["history"]))
        legal, turn = np.flatnonzero(seen["action_mask"]), theirs.game.turn
        action = legal[-1] if seen["observation"][-1] else legal[0]
        theirs.step(action)
        state, pages = step(state, action), pages + (theirs.game.turn == turn)
        assert state.rewards.tolist() == pytest.approx([*theirs.rewards.values()])
    assert state.terminated and (pages or rules.capture != "optional")


@pytest.mark.parametrize(
    ("opponent", "rules"),
    [("expert", Rules()), slow("ppo", Rules(3, rounds=2)), slow("nash", MINI)],
)
def test_random_play_scores_against_an_opponent_as_it_does_in_a_tournament(opponent, rules):
    env = osprey_jax.make(rules, actions="moves", reward="win", opponent=opponent)
    steps = rules.rounds * rules.turns // rules.players + 4
    last, states = jax.jit(jax.vmap(lambda key: played(env, key, steps)))(keys(1500))
    assert last.terminated.all() and not states.current_player.any()
    results = agents.tournament(["random", opponent], rules, decks=2000, schedule="solo")
    assert states.rewards.sum(1)[:, 0].mean() == pytest.approx(results["random"].score, abs=0.04)


def test_a_key_given_to_step_seeds_the_opponent():
    env = osprey_jax.make(opponent="random", capture="optional")
    state = env.init(KEY)
    for _ in range(3):
        states = jax.vmap(env.step, (None, None, 0))(state, any_action(state, KEY), keys(20))
        if len(np.unique(states.observation, axis=0)) > 1:
            return
        state = part(states, 0)
    pytest.fail("the keys changed no reply")


@pytest.mark.parametrize("source", ["step", "resample", "from_game"])
def test_games_that_share_a_key_or_have_none_go_on_to_different_decks(source):
    env = osprey_jax.make(autoreset=True)
    states = jax.vmap(env.init)(keys(16))
    if source == "resample":
        states = jax.vmap(env.resample, (0, None, None))(states, 0, KEY)
    if source == "from_game":
        adopted = (env.from_game(Game(seed=seed)) for seed in range(16))
        states = jax.tree.map(lambda *leaves: np.stack(leaves), *adopted)
    states = jax.vmap(env.step, (0, None, None))(states, -1, KEY if source == "step" else None)
    assert states.terminated.all() and len(np.unique(states.observation, axis=0)) == 16


@pytest.mark.parametrize("actions", ["cards", "moves"])
def test_a_resampled_state_depends_only_on_the_seats_view_and_the_key(actions):
    rules, rng = Rules(3, rounds=2), np.random.default_rng(0)
    env, game = osprey_jax.make(rules, actions=actions, history=True), after(rules, 0, 17)
    for seat in range(3):
        state, twin = env.from_game(game), env.from_game(game.view(seat).sample(rng))
        worlds = jax.vmap(env.resample, (None, None, 0))(state, seat, keys(8))
        assert_equal(env.resample(twin, seat, keys(8)[5]), part(worlds, 5))
        games = [env.to_game(part(worlds, at)) for at in range(8)]
        assert {each.view(seat) for each in games} == {game.view(seat)}
        assert len({(each.hands, each.undealt) for each in games}) == 8
        assert_equal(env.observe(part(worlds, 0), seat), env.observe(state, seat))
        for each in games:
            while each.round == 0:
                each.play(each.legal_moves()[0])
        assert len({each.undealt for each in games}) == 8
    assert_equal(env.observe(state), state.observation)


@pytest.mark.parametrize("settings", [{}, {"actions": "moves", "opponent": "expert"}], ids=str)
def test_damage_is_noticed_and_stays_in_its_own_game(settings):
    env = osprey_jax.make(history=True, autoreset=True, **settings)
    count = sum(leaf.size for leaf in env.init(KEY)._game) + 3
    whole, rng = jax.vmap(env.init)(keys(count)), np.random.default_rng(0)
    words = np.concatenate(whole._game, axis=1)
    np.einsum("ii->i", words[3:])[:] ^= np.uint32(1) << rng.integers(32, size=count - 3, dtype="u4")
    words[1], words[2] = 0, rng.integers(2**32, size=words.shape[1])
    edges = np.cumsum([leaf.shape[1] for leaf in whole._game])[:-1]
    states = whole.replace(_game=tuple(np.split(words, edges, axis=1)))
    actions = jax.vmap(any_action)(whole, keys(count))
    stepped = jax.vmap(env.step)(states, actions)
    assert_equal(part(stepped, 0), part(jax.vmap(env.step)(whole, actions), 0))
    resampled = jax.vmap(env.resample, (0, None, None))(states, 0, KEY)
    for each in (stepped, jax.vmap(env.step)(stepped, actions), resampled):
        assert each.truncated[1:].all() and jnp.isnan(each.rewards[1:]).all()
        assert not each.observation[1:].any() and not each.truncated[0]
    with pytest.raises(OspreyError, match="damaged"):
        env.to_game(part(stepped, 1))


def test_a_state_of_other_rules_and_a_traced_seat_that_is_missing_count_as_damage():
    env = osprey_jax.make()
    assert env.step(osprey_jax.make(players=6).init(KEY), 0).truncated
    assert env.resample(osprey_jax.make(players=3).init(KEY), 0, KEY).truncated
    assert jax.jit(env.resample)(env.init(KEY), 2, KEY).truncated


def test_a_state_of_a_defined_game_is_good_whichever_row_the_process_gave_that():
    """Another title takes another row, as the same game may in another process."""
    first, second = (osprey_jax.make(variant={"total": 13, "title": title}) for title in "AB")
    states = [env.init(jax.random.key(0)) for env in (first, second)]
    action = states[0].legal_action_mask.argmax()
    own, other = (second.step(state, action) for state in states)
    assert np.array_equal(own.observation, other.observation) and not np.isnan(own.rewards).any()


def test_constants_may_be_closed_over_and_an_environment_pickles():
    env = pickle.loads(pickle.dumps(osprey_jax.make(MINI, opponent="greedy")))
    state = env.init(KEY)
    with jax.numpy_dtype_promotion("strict"):
        calls = (
            lambda: env.resample(state, 0, KEY),
            lambda: env.observe(state),
            lambda: env.step(state, 0),
        )
        for call in calls:
            assert_equal(jax.jit(call)(), call())


def test_the_way_for_other_devices_gives_the_same_states(monkeypatch):
    """The CPU stands in for a GPU here, by taking the branch that a GPU would take."""
    states = []
    for _ in range(2):
        env = osprey_jax.make(MINI, opponent="greedy", history=True, autoreset=True)
        states.append(jax.vmap(lambda key: played(env, key, 9))(keys(3)))  # noqa: B023
        monkeypatch.setattr(jax.lax, "platform_dependent", lambda *a, cpu, default: default(*a))
    assert_equal(*states)


def test_states_vary_over_the_axes_of_a_shard_map_as_their_inputs_do():
    """One CPU stands in for many devices. Gradients are summed over them by these types."""
    env, spec = osprey_jax.make(MINI, history=True, autoreset=True), jax.sharding.PartitionSpec
    mesh = jax.make_mesh((1, 1), ("games", "actions"), (jax.sharding.AxisType.Auto,) * 2)

    def axes_of(tree):
        return {jax.typeof(leaf).manual_axis_type.varying for leaf in jax.tree.leaves(tree)}

    def shard(own_keys, actions):
        state = env.init(own_keys[0])
        others = played(env, own_keys[0], 2), env.resample(state, 0, KEY), env.observe(state)
        assert axes_of((state, others)) == {frozenset({"games"})}
        assert axes_of(env.step(state, actions[0]).rewards) == {frozenset(mesh.axis_names)}
        assert axes_of(env.init(KEY)) == {frozenset()}

    specs = spec("games"), spec("actions")
    sharded = jax.shard_map(shard, mesh=mesh, in_specs=specs, out_specs=None)
    jax.eval_shape(sharded, keys(1), jnp.zeros(1, int))


_SHARDED_GRADIENT = """
import jax, numpy as np
from osprey_env import jax as osprey_jax

jax.config.update("jax_num_cpu_devices", 2)
env, keys = osprey_jax.make(), jax.random.split(jax.random.key(0), 4)
mesh = jax.make_mesh((2,), ("games",), axis_types=(jax.sharding.AxisType.Auto,))
seen = lambda keys: jax.vmap(env.init)(keys).observation
loss = lambda weights, keys: jax.lax.pmean((seen(keys) @ weights).mean(), "games")
specs = jax.P(), jax.P("games")
gradient = jax.shard_map(jax.grad(loss), mesh=mesh, in_specs=specs, out_specs=jax.P())
np.testing.assert_allclose(jax.jit(gradient)(np.ones(594), keys), seen(keys).mean(0))
"""


@pytest.mark.slow
def test_the_gradient_of_a_mean_over_shards_is_that_of_the_whole_batch():
    """Two CPU devices stand in for accelerators. Only a new process can ask for them."""
    subprocess.run([sys.executable, "-c", _SHARDED_GRADIENT], check=True)


def test_bad_arguments_are_refused():
    env = osprey_jax.make()
    state = env.init(KEY)
    cut = state.replace(_game=tuple(leaf[1:] for leaf in state._game))
    for cause, call in {
        "one key": lambda: env.init(0),
        "for many": lambda: env.init(keys(2)),
        "for a batch": lambda: env.step(jax.vmap(env.init)(keys(2)), 0),
        "other shapes": lambda: env.step(cut, 0),
        "whole number": lambda: env.step(state, 1.0),
        "to 1, not 300": lambda: env.resample(state, 300, KEY),
        "plays 2 players": lambda: env.from_game(Game(MINI)),
        "must be pure": lambda: osprey_jax.make(opponent=agents.from_policy(max)),
        "plays only Mini": lambda: osprey_jax.make(opponent="nash"),
    }.items():
        with pytest.raises(OspreyError, match=cause):
            call()


def test_the_sampler_follows_the_softmax_and_never_draws_an_illegal_action():
    rng, draws = np.random.default_rng(0), 200_000
    logits = np.where(rng.random((2, 52)) < 0.2, rng.normal(50, 1, (2, 52)), -np.inf)
    drawn = osprey_jax.categorical(jax.random.key(0), np.tile(logits, (draws, 1, 1)))
    assert drawn.shape == (draws, 2)
    for own, actions in zip(logits, np.asarray(drawn).T, strict=True):
        counts, is_legal = np.bincount(actions, minlength=52), np.isfinite(own)
        assert not counts[~is_legal].any()
        assert (
            stats.chisquare(counts[is_legal], draws * special.softmax(own[is_legal])).pvalue > 0.01
        )


@pytest.mark.parametrize("wild", [np.nan, np.inf])
def test_the_sampler_keeps_to_the_mask_when_a_network_has_diverged(wild):
    logits = np.tile([-np.inf, 0, wild, -np.inf], (50, 1))
    assert osprey_jax.categorical(jax.random.key(0), logits).tolist() == [2] * 50
