import runpy

import pytest

from tests.helpers import ROOT

NEEDS = {"with_torchrl": "torchrl", "with_tianshou": "tianshou"}
BEATS_RANDOM = {"own_agent", "sampled_search", "self_play"}


EXAMPLES = {path.stem: path for path in sorted((ROOT / "examples").glob("*.py"))}
WRAPPER = EXAMPLES.pop("pettingzoo_in_torchrl")


def test_the_torchrl_wrapper_plays_a_whole_game():
    pytest.importorskip("torchrl")
    assert runpy.run_path(str(WRAPPER))["games"].game.is_over


@pytest.mark.parametrize("path", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_runs_and_its_agent_plays_whole_games(
    path, tmp_path, monkeypatch, fresh_decks_only
):
    if path.stem in NEEDS:
        pytest.importorskip(NEEDS[path.stem])
    monkeypatch.chdir(tmp_path)
    results = runpy.run_path(str(path), run_name="__main__")["results"]
    assert not results.faults
    assert results.score_of(0).value > (0.55 if path.stem in BEATS_RANDOM else 0.3)
