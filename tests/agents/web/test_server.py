import mimetypes
import re
import shutil
import socket

import pytest

pytest.importorskip("fastapi")
from fastapi.testclient import TestClient

import agents
from agents.arena.results.saved_games import saved_games
from agents.web import lobby as lobbies
from agents.web import payloads
from agents.web.app import make_app
from osprey_env import Record, Rules, cards, write_records
from osprey_env.core.ruleset.notation import names_of
from osprey_env.jit import building
from tests.helpers import EXAMPLE_GAMES, SAMPLES, after, player, slow


@pytest.fixture
def lobby():
    return lobbies.Lobby({name: agents.load(name) for name in ("expert", "ppo")}, Rules(), 0)


@pytest.fixture
def client(lobby):
    with TestClient(make_app(lobby), base_url="http://127.0.0.1:8000") as made:
        yield made  # Outside the block, each request would start an event loop of its own.


def start(client, **wish):
    return (
        "/api/games/"
        + client.post("/api/games", json={"agents": ["expert"], **wish}).json()["game"]
    )


def hidden_cards_sent(client, lobby, **rules):
    """Ask for all that can be asked at each turn of a game, and gather the hidden cards in it."""
    path, sent = start(client, seat=1, **rules), []
    game = lobby.live_game(path.split("/")[-1]).session.game
    responses = [client.get(path)]
    while not game.is_over:
        scene, view = responses[0].json(), game.view(1)
        asked = ["", "record"]
        for step in range(scene["steps"] - 1, scene["steps"] + 2):
            asked += [f"scenes/{step}", f"rankings/{step}", f"rankings/{step}?adviser=ppo"]
            asked += [f"verdicts/{step}?adviser=ppo"]
        responses += [client.get(f"{path}/{more}") for more in asked]
        for probe in ("lay As", "10d takes 2c", "Kh takes Kd"):
            if probe not in map(str, view.legal_moves()):
                refused = client.post(f"{path}/turns", json={"turn": scene["steps"], "move": probe})
                assert refused.status_code in (400, 409)
                assert set(named_in(refused.text)) <= {
                    *cards(re.sub("lay|takes", "", probe)),
                    *view.hand,
                    *view.table,
                }
        seen = {*view.hand, *view.table, *(card for pile in view.piles for card in pile)}
        texts = (response.text.replace(game.rules.explain(), "") for response in responses)
        sent += [card for text in texts for card in named_in(text) if card not in seen]
        move = scene["moves"][0]["text"] if scene["moves"] else None
        responses = [client.post(f"{path}/turns", json={"turn": scene["steps"], "move": move})]
    assert client.get(f"{path}/record").json()["points"] == list(game.points)
    return sent


def named_in(text):
    return cards(" ".join(re.findall(r"\b(?:10|[2-9AJQK])[cdhs]\b", text)))


@pytest.mark.parametrize(
    "rules", [{"variant": "mini"}, slow({"players": 2}), slow({"players": 4})], ids=str
)
def test_no_response_holds_a_hidden_card(client, lobby, rules):
    assert hidden_cards_sent(client, lobby, **rules) == []


def test_that_check_catches_a_planted_leak(client, lobby, monkeypatch):
    honest = payloads.of_live_game
    monkeypatch.setattr(
        payloads,
        "of_live_game",
        lambda live, lobby: honest(live, lobby) | {"leak": names_of(live.session.game.hands[0])},
    )
    assert hidden_cards_sent(client, lobby, variant="mini")


def test_a_repeated_request_plays_one_move(client):
    path = start(client, seat=None)
    statuses = [client.post(f"{path}/turns", json={"turn": 0}).status_code for _ in range(2)]
    assert statuses == [200, 409] and client.get(path).json()["steps"] == 1


@pytest.mark.parametrize(
    ("request_parts", "status"),
    [
        ({"headers": {"Host": "elsewhere.test:8000"}}, 403),
        ({"headers": {"Origin": "http://elsewhere.test"}}, 403),
        ({"headers": {"Origin": "http://127.0.0.1:9000"}}, 403),
        ({"headers": {"Origin": "http://127.0.0.1:8000"}}, 200),
        ({"json": {"agents": ["x" * 5000]}}, 413),
        ({"json": None, "content": iter([b"{}"])}, 413),
        (
            {"json": None, "content": b"[" * 4000, "headers": {"Content-Type": "application/json"}},
            400,
        ),
        ({"json": {"agents": ["py:json:loads"]}}, 400),
        ({"json": {"agents": ["greedy"]}}, 400),
        ({"json": {"agents": []}}, 400),
        ({"json": {"agents": ["ppo"], "players": 9}}, 400),
        ({"json": {"agents": ["ppo"], "seat": "x"}}, 400),
    ],
)
def test_guards(client, request_parts, status):
    assert (
        client.post("/api/games", **{"json": {"agents": ["ppo"]}, **request_parts}).status_code
        == status
    )


def test_a_full_server_keeps_live_games_and_reuses_idle_ones(client, lobby, monkeypatch):
    monkeypatch.setattr(lobbies, "MAX_GAMES", 2)
    idle, live = start(client), start(client)
    assert client.post("/api/games", json={"agents": ["ppo"]}).status_code == 429
    lobby.live_game(idle.split("/")[-1]).last_used -= 2 * lobbies.IDLE_SECONDS
    assert [client.get(path).status_code for path in (start(client), live, idle)] == [200, 200, 404]
    assert "dropped it for newer ones" in client.get(idle).text
    client.post(f"{live}/aside")
    assert [client.get(path).status_code for path in (start(client), live)] == [200, 404]


@pytest.mark.parametrize("path", ["files/0", "files/-1/0/scenes/0"])
def test_a_file_that_is_not_served_is_not_found(path, client):
    assert client.get(f"/api/{path}").status_code == 404


def test_a_search_ranks_its_own_move_as_it_did_when_it_made_it(lobby, client):
    lobby.agents["search"] = player("search:worlds=2")
    path = start(client, agents=["search"], seat=None)
    for turn in range(24):
        move = client.post(f"{path}/turns", json={"turn": turn}).json()["last"]["text"]
        ranking = client.get(f"{path}/rankings/{turn}").json()["ranking"]
        assert {each["text"]: each["estimate"] for each in ranking}[move] == ranking[0]["estimate"]


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(lobby):
    mimetypes.add_type("text/plain", ".js")
    client = TestClient(make_app(lobby), base_url="http://127.0.0.1:8000")
    assert client.get("/main.js").headers["content-type"].startswith("text/javascript")


def test_connections_send_small_answers_at_once(osprey, monkeypatch):
    def accept_one(server, listeners):
        with socket.create_connection(listeners[0].getsockname()), listeners[0].accept()[0] as near:
            print(near.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY) != 0)

    monkeypatch.setattr("uvicorn.Server.run", accept_one)
    assert osprey("serve", "greedy", "--port", 0).out.endswith("True\n")


def test_the_page_can_ask_whether_the_server_is_compiling(client, monkeypatch):
    assert client.get("/api/compiling").json() == {}
    monkeypatch.setattr(building, "progress", lambda: building.Progress(3, 40))
    assert client.get("/api/compiling").json() == {"done": 3, "total": 40}


def test_the_server_starts_on_its_agents_and_does_not_wait_for_them(monkeypatch):
    asked = {}
    monkeypatch.setattr(lobbies, "compile_ahead", lambda all, **how: asked.update(how, all=all))
    lobbies.Lobby({"search": agents.load("search")}, Rules(), 0).warm_up()
    assert asked["in_background"]
    assert {"evaluate_by_rollouts", "evaluate_as_champion"} < {k.__name__ for k in asked["all"]}


def serving(offered, *files):
    lobby = lobbies.Lobby({name: agents.load(name) for name in offered}, Rules(), 0, files)
    return TestClient(make_app(lobby), base_url="http://127.0.0.1:8000")


def last_moves(client, count):
    """The mover's name and the last move, after each of the first moves of game 0."""
    scenes = [client.get(f"/api/files/0/0/scenes/{step + 1}").json() for step in range(count)]
    return {scene["seats"][scene["last"]["seat"]]["name"]: scene["last"] for scene in scenes}


@pytest.mark.parametrize("as_records", [False, True])
def test_an_own_ranking_comes_only_from_the_weights_that_played(tmp_path, as_records):
    first, second = (str(SAMPLES / f"run-{number}/agent.safetensors") for number in (1, 2))
    mine, out = str(shutil.copy(first, tmp_path / "mine")), tmp_path / "games"
    agents.tournament([mine, "greedy"], decks=1, out=out)
    if as_records:
        write_records(tmp_path / "records", saved_games(out))
        out = tmp_path / "records"
    shutil.copy(second, mine)
    replaced = last_moves(serving([mine, "greedy"], out), 2)
    assert not replaced[mine]["questions"] and "weights" in replaced[mine]["doubt"]
    assert replaced["greedy"]["questions"] and not replaced["greedy"]["doubt"]
    moved = last_moves(serving([mine, first], out), 2)
    assert moved[mine]["questions"] and not moved[mine]["doubt"]
    assert "not on offer" in moved["greedy"]["doubt"]


def test_an_agent_that_is_found_by_its_name_alone_is_doubted(tmp_path):
    write_records(tmp_path / "games", Record.of(after(Rules(), 0, 2), ["ppo", "ppo"]))
    found = last_moves(serving(["ppo"], tmp_path / "games"), 2)
    assert {*found} == {"ppo 0", "ppo 1"} and "no hash" in found["ppo 0"]["doubt"]


@pytest.mark.parametrize("team", ["ppo+expert", "greedy+expert"])
def test_each_seat_of_a_team_has_its_own_agent(tmp_path, team):
    agents.tournament({"team": team, "two": "random"}, Rules(4, 2), decks=1, out=tmp_path / "games")
    client, (first, second) = serving([team], tmp_path / "games"), team.split("+")
    found = last_moves(client, 4)
    assert {*found} == {first, second, "two 1", "two 3"}
    step = [*found].index(second)
    assert client.get(f"/api/files/0/0/rankings/{step}").json()["unit"] == "net worth"
    live = client.get(start(client, agents=[team], players=4, teams=2)).json()
    assert [seat["name"] for seat in live["seats"]] == ["You", first, "expert 2", "expert 3"]


@pytest.mark.parametrize(
    ("rules", "usual", "warned"),
    [({"variant": "scopa"}, "champion", 2), ({"variant": "scopa", "sweep": 3}, "expert", 3)],
)
@pytest.mark.filterwarnings("ignore:.*was trained for")
def test_the_usual_adviser_is_fit_for_the_game(rules, usual, warned):
    classic = str(SAMPLES / "run-1")
    client = serving([classic, "nash", "expert"])
    path = start(client, agents=[classic], seat=None, **rules)
    scene = client.post(f"{path}/turns", json={"turn": 0}).json()
    assert scene["usual_adviser"] == usual and "not for Scopa" in scene["warnings"][0]
    assert sum(bool(each["warning"]) for each in scene["advisers"]) == warned
    verdicts = client.get(f"{path}/verdicts/0?adviser=expert").json()
    assert bool(verdicts["forecast_warning"]) == (usual == "expert")
    assert "plays only Mini" in client.get(f"{path}/rankings/1?adviser=nash").text


def test_the_page_shows_a_reviews_own_figures_until_the_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("agents.analysis.reviews.run_review._SECOND_LOOKS", ((4, 2), (2, 3)))
    write_records(out := tmp_path / "games", after(Rules(), 0, None))
    client, name = serving(["expert"], out), "champion:worlds=8"
    assert client.get("/api/files/0?by_loss=true").status_code == 400
    review, verdicts = agents.review(out, name), []
    adviser = client.get("/api/files/0/0/scenes/0").json()["usual_adviser"]
    while len(verdicts) < 48:
        asked = f"/api/files/0/0/verdicts/{len(verdicts)}"
        verdicts += client.get(asked, params={"adviser": adviser}).json()["verdicts"]
    shown = [verdicts[move.number - 1]["loss"] for move in review.moves]
    assert adviser == f"{name} (review)" and shown == pytest.approx(
        [m.loss for m in review.moves], abs=1e-4
    )
    assert [verdict["is_exact"] for verdict in verdicts] == [False] * 40 + [True] * 8
    rankings = (f"/api/files/0/0/rankings/{step}" for step in (39, 40))
    marks = [client.get(path, params={"adviser": adviser}).json()["is_exact"] for path in rankings]
    assert marks == [False, True]
    (game,) = client.get("/api/files/0?by_loss=true").json()["games"]
    assert [side["loss"] for side in game["sides"]] == pytest.approx(
        [review[n].loss for n in review]
    )
    write_records(out, after(Rules(), 1, None), overwrite=True)
    assert client.get("/api/files/0").json()["reviewer"] is None
    assert client.get("/api/files/0/0/scenes/0").json()["usual_adviser"] == "champion"


def test_a_damaged_review_hides_no_game(tmp_path):
    write_records(tmp_path / "games", after(Rules(), 0, 3))
    (tmp_path / "games.review").write_text("junk")
    client = serving(["expert"], tmp_path / "games")
    assert "may delete" in client.get("/api/files/0").json()["review_fault"]
    assert client.get("/api/files/0/0/scenes/3").json()["steps"] == 3


def test_a_request_picks_among_the_files_on_the_command_line_and_names_no_other():
    games = [*map(Rules.from_file, EXAMPLE_GAMES)]
    lobby = lobbies.Lobby({"expert": agents.load("expert")}, games[0], 0, games=games[1:2])
    with TestClient(make_app(lobby), base_url="http://127.0.0.1:8000") as client:
        offer = client.get("/api/lobby").json()
        titles = offer["settings"]["variant"]["choices"]
        assert [*titles.values()][6:] == ["Chkobba", "Escoba with the most sevens"]
        assert titles[offer["rules"]["variant"]] == "Chkobba"
        path = start(client, variant=[*titles][-1])
        assert client.get(f"{path}/rules").json() == games[1].sections()
        assert client.get(path).json()["tradition"] == "escoba"
        for variant in (str(EXAMPLE_GAMES[2]), {"total": 15}, '{"total": 15}'):
            assert client.post("/api/rules", json={"variant": variant}).status_code == 400


@pytest.mark.parametrize(
    ("wish", "cause"),
    [
        ({"agents": ["ppo+expert"]}, "ppo+expert needs teams of 2"),
        (
            {"agents": ["nash"]},
            "nash plays only Mini, 2 players, played capture, 1 round, with no other setting",
        ),
        ({"agents": ["nash"], "rounds": 1e21}, "rounds cannot be 1e+21"),
    ],
)
def test_the_forms_errors_name_no_flag_and_quote_no_library(wish, cause):
    lobby = lobbies.Lobby({name: agents.load(name) for name in ("ppo+expert", "nash")}, Rules(), 0)
    with TestClient(make_app(lobby), base_url="http://127.0.0.1:8000") as client:
        assert client.post("/api/games", json=wish).json() == {"error": cause}
