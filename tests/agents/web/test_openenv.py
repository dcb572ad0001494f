"""`osprey openenv`, played by OpenEnv's own client."""

import contextlib
import subprocess

import pytest

from osprey_env import Rules, text
from tests.helpers import OSPREY

pytestmark = pytest.mark.slow
openenv = pytest.importorskip("openenv")


@pytest.fixture(scope="module")
def address():
    command = [*OSPREY, *["openenv", "--variant", "scopa", "--sessions", "3", "--port", "0"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().split()[3]
        assert url.startswith("http://127.0.0.1:")
        yield url.rstrip("/")
        server.terminate()


def connected(address):
    return openenv.GenericEnvClient(base_url=address).sync()


def test_sessions_play_at_once_as_text_games_do_within_the_limits(address):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connected(address)) for _ in range(3)]
        games = [text.TextGame(Rules(variant="scopa"), "expert") for _ in clients]
        results = [client.reset(seed=seed, episode_id="e") for seed, client in enumerate(clients)]
        turns = [game.reset(seed) for seed, game in enumerate(games)]
        with (
            pytest.raises(Exception, match=r"(?i)capacity|closed|1000"),
            connected(address) as extra,
        ):
            extra.reset()
        with pytest.raises(RuntimeError, match="limited to 100,000 characters"):
            clients[0].step({"reply": "1" * 100_001})
        with pytest.raises(RuntimeError, match="takes seed and episode_id, not 'players'"):
            clients[0].reset(players=3)
        while playing := [number for number, turn in enumerate(turns) if not turn.done]:
            for number in playing:
                assert results[number].observation["prompt"] == turns[number].prompt
                # Some clients send a reply that looks like a number as one.
                results[number], turns[number] = (
                    clients[number].step({"reply": 1}),
                    games[number].step("1"),
                )
        for result, turn in zip(results, turns, strict=True):
            assert (result.done, result.reward) == (True, turn.rewards[turn.seat])
            assert result.observation["prompt"] == turn.prompt
        assert clients[0].state()["episode_id"] == "e"


def test_a_page_of_another_site_cannot_connect(address):
    websockets = pytest.importorskip("websockets.sync.client")
    with pytest.raises(Exception, match="403"):
        websockets.connect(f"ws{address[4:]}/ws", origin="http://elsewhere.example", proxy=None)
