import io

import numpy as np
import pytest
from PIL import Image

import agents
from osprey_env import Record, Rules, write_records
from tests.helpers import ROOT, SAMPLES, after

MINI = Rules(variant="mini")


def test_a_views_picture_does_not_depend_on_the_hidden_cards():
    game = after(Rules(3), 0, 5)
    twin = game.view(0).sample(np.random.default_rng(0))
    assert game.view(0)._repr_png_() == twin.view(0)._repr_png_() != game.view(1)._repr_png_()
    assert game._repr_png_() != twin._repr_png_()
    assert Image.open(io.BytesIO(game._repr_png_())).format == "PNG"


def test_results_show_as_their_commands_print_them_and_names_stay_text(osprey):
    names = "<b>$1", "[red]$2"
    results = agents.tournament(dict.fromkeys(names, "greedy"), MINI, decks=2, out="results")
    write_records("games", Record.of(after(MINI, 0, None), names))
    commands = {("report", "results"): results}
    commands["review", "games", "--adviser", "nash"] = agents.review("games", "nash")
    for command, shown in commands.items():
        assert repr(shown) == osprey(*command).out.rstrip() and names[1] in repr(shown)
        assert "<table>" in shown._repr_html_() and "&lt;b&gt;$1" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()


def test_rows_make_data_frames(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame
    results = agents.tournament(["greedy", "random"], MINI, decks=9, out=tmp_path / "games")
    review = agents.review(tmp_path / "games", "nash")
    comparison = agents.compare([SAMPLES / "run-2"], decks=2)
    assert frame(results.rows()).set_index("name").score["greedy"] == results["greedy"].score
    assert frame(review.rows()).set_index("name").loss["random"] == review["random"].loss
    assert frame(review.moves).loss.tolist() == [move.loss for move in review.moves]
    assert frame(comparison.rows())["against expert"].tolist() == [comparison.groups[0].score]
    assert "against expert" in repr(comparison)


@pytest.mark.parametrize("shows", [False, True])
def test_progress_shows_only_when_it_is_asked_for(shows, capsys, monkeypatch):
    agents.solve(MINI, 0.1), capsys.readouterr()
    monkeypatch.setattr("agents.display.status.QUIET_SECONDS", 1e-3)
    agents.solve(MINI, **{"progress": True} if shows else {})
    out, err = capsys.readouterr()
    assert not out and ("% solving" in err if shows else not err)


@pytest.mark.slow
def test_the_tutorials_notebook_is_stored_bare_and_runs(tmp_path):
    nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    for cell in cells:  # Less training shows the same displays.
        cell.source = cell.source.replace("300_000", "1").replace("range(3)", "range(1)")
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in cells for output in cell.outputs]
    shown = [output.data for output in outputs if "data" in output]
    pages = [data.get("text/html", "") for data in shown]
    assert sum("image/png" in data for data in shown) == 3
    assert sum("<table>" in page for page in pages) == 6
    assert sum('<progress max="100" value="100.0">' in page for page in pages) == 7
    assert not any(bad in data["text/plain"] for data in shown for bad in (" at 0x", "\x1b"))
