"""Learn the benchmark's task `cards` in plain PyTorch, by self-play with SARSA(λ), and score it.

One network estimates the margin that follows each legal move, from where the cards then lie.
"""

import argparse

import numpy as np
import torch
from torch import nn

import agents
from osprey_env import Tables

TABLES = 320  # This many games are played between updates.
BATCH_SIZE = 512
LEARNING_RATE = 2e-3  # It falls linearly to 0.
LAMBDA = 0.3
TEMPERATURE = 0.15  # It explores moves that seem about this many points worse than the best.


@torch.no_grad()
def play(
    tables: Tables, network: nn.Module, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Play every game to its end. Return the inputs of the moves made, and their λ-returns."""
    inputs, turns = [], []
    while len(moves := tables.legal_moves()):
        live, rows = np.flatnonzero(~tables.is_over), torch.from_numpy(moves.card_inputs())
        values = network(rows).flatten().numpy()
        numbers = moves.best(values + TEMPERATURE * rng.gumbel(size=len(moves)))
        made, seats = (moves.offsets[:-1] + numbers)[live], tables.seats[live]
        inputs.append(rows[made])
        turns.append((live, seats, values[made], tables.choose(numbers).rewards))

    # A move's return rests on the same seat's next move. Rewards also come on the other's turns.
    to_come, returns = np.zeros((TABLES, 2), np.float32), []
    for live, seats, values, rewards in reversed(turns):
        to_come += rewards
        returns.append(to_come[live, seats])
        to_come[live, seats] = values + LAMBDA * (returns[-1] - values)
    return torch.cat(inputs), torch.from_numpy(np.concatenate(returns[::-1]))


def train(seed: int, steps: int) -> agents.TaskRun:
    torch.manual_seed(seed)
    run, rng = agents.task("cards").start(seed), np.random.default_rng(seed)
    tables = run.tables(TABLES, autoreset=False)
    network = nn.Sequential(
        nn.Linear(436, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 1)
    )
    optimiser = torch.optim.Adam(network.parameters())
    while run.steps < steps:
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - run.steps / steps)
        inputs, returns = play(tables, network, rng)
        for batch in torch.randperm(len(inputs)).split(BATCH_SIZE):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(inputs[batch]).flatten(), returns[batch]).backward()
            optimiser.step()
        tables.restart(np.arange(TABLES), tables.deck_numbers + TABLES)
        if run.is_checkpoint_due or run.steps >= steps:
            run.save(agents.from_scorer(lambda rows: network(torch.tensor(rows)), inputs="cards"))
            print(f"Seed {seed}: {run.steps:,} steps")
    return run


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=int, nargs="?", default=agents.task("cards").budget)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)  # More would only slow so small a network.
    runs = [train(seed, options.steps) for seed in range(options.seeds)]
    out = f"runs/sarsa-{options.steps}"
    result = agents.benchmark(runs, name="SARSA", out=f"{out}.json")
    print(result, f"The curves are in {out}.png.", sep="\n\n")
