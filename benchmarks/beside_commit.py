"""The working tree beside a commit: python -m benchmarks.beside_commit COMMIT [WORD ...].

Both sides run today's measures. Words pick the rows that have one of them in their title.
"""

import dataclasses
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.sides import ROOT
from benchmarks.speed import (
    HEADINGS,
    LONG_TURNS,
    SHORT_TURNS,
    WAITS,
    Race,
    own,
    print_race,
    stock,
    training,
)

RATES = {
    "`env()`": own("env_steps"),
    "`Game`": own("game_moves"),
    "1,024 `Tables`": own("table_steps"),
    "8,192 `Tables`, 6 players": own("table_steps", count=8192, players=6),
    "`Tables`, scopa": own("table_steps", variant="scopa"),
    "`play_out`": own("playouts"),
    "`play_out` by `expert`": own("playouts", name="expert"),
    "`MoveBatch` with features": own("move_batches"),
    "Tournament": own("tournament_moves", decks=5000),
    "Tournament with `ppo`": own("tournament_moves", decks=500, name="ppo"),
    "Tournament with `ismcts`": own("tournament_moves", decks=1, name="ismcts"),
    "Tournament with `search`": own("tournament_moves", decks=2, name="search"),
    "Tournament with `champion`": own("tournament_moves", decks=4, name="champion"),
    "Tournament with `champion`, Scopone": own(
        "tournament_moves", decks=4, name="champion", variant="scopone"
    ),
    "`OspreyVecEnv` of 8": stock("sb3_steps", count=8),
    "Dataset, in games": own("dataset_games", games=500, is_written=True),
    "`move-ppo`": training("steps_a_second"),  # Its turns are long, but three are too noisy.
}
LONG_RATES = {"`--algorithm sb3`": training("steps_a_second", algorithm="sb3")}
SECONDS = {f"Wait for {title}": side for title, side in WAITS.items()}


def check_out(commit: str, folder: Path) -> None:
    """Fill the folder with the commit's code and today's benchmarks."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(archive.returncode)  # Git has said why.
    subprocess.run(["tar", "--extract"], input=archive.stdout, cwd=folder, check=True)
    shutil.copytree(ROOT / "benchmarks", folder / "benchmarks", dirs_exist_ok=True)


def main(commit: str, *words: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        check_out(commit, Path(folder))
        for headings, sides in (
            (HEADINGS, RATES | LONG_RATES),
            (HEADINGS.replace("A second", "Seconds"), SECONDS),
        ):
            print(f"\n{headings}")
            for title, ours in sides.items():
                if not words or any(word in title for word in words):
                    theirs = dataclasses.replace(ours, root=Path(folder))
                    turns = SHORT_TURNS if title in RATES else LONG_TURNS
                    print_race(Race(commit, [theirs], {title: ours}, turns))


if __name__ == "__main__":
    main(*sys.argv[1:])
