"""Self-play in TextArena, by any function from a prompt to a reply.

By default `stand_in` plays, which is plain Python. With `--model`, a language model does.
"""

import argparse
import os
import re
from collections.abc import Callable
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import textarena as ta

from osprey_env import text


class OspreyEnv(ta.Env):
    """`TextGame` for TextArena. A seat may be asked twice running, so its states do not fit."""

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def reset(self, num_players: int, seed: int | None = None) -> None:
        self.game = text.TextGame(players=num_players, **self.settings)
        self.turn = self.game.reset(seed)

    def get_observation(self) -> tuple[int, str]:
        return self.turn.seat, self.turn.prompt

    def step(self, action: str) -> tuple[bool, dict[str, Any]]:
        self.turn = self.game.step(action)
        return self.turn.done, {"bad_answer": self.turn.bad_answer}

    def close(self) -> tuple[dict[int, float], dict[int, dict[str, str]]]:
        """TextArena pays 1 for a win and -1 for a loss."""
        rewards = {seat: 2 * share - 1 for seat, share in enumerate(self.turn.rewards)}
        return rewards, {seat: {"reason": self.turn.prompt} for seat in rewards}


if "Osprey-v0" not in ta.envs.registration.ENV_REGISTRY:
    # TextArena's agents see one text at a time, so each prompt has the whole position.
    ta.register("Osprey-v0", OspreyEnv, whole_positions=True)


def stand_in(prompt: str) -> str:
    """Picks the longest of the listed moves."""
    return f"Final answer: {max(re.findall(r'(?m)^[0-9]+[.] (.+)', prompt), key=len)}"


def model_named(name: str) -> Callable[[str], str]:
    from transformers import pipeline  # noqa: PLC0415 (Only a model needs it.)

    generate = pipeline("text-generation", name)

    def ask(prompt: str) -> str:
        chat = generate([{"role": "user", "content": prompt}], max_new_tokens=16)
        return chat[0]["generated_text"][-1]["content"]

    return ask


def play(agent: Callable[[str], str], seed: int, **settings: Any) -> dict[int, float]:
    env = ta.make("Osprey-v0", **settings)
    env.reset(num_players=2, seed=seed)
    done = env.turn.done
    while not done:
        _, observation = env.get_observation()
        done, _ = env.step(agent(observation))
    rewards, info = env.close()
    print(info[0]["reason"].splitlines()[-1])
    return rewards


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a chat model's name on the Hugging Face Hub, or a folder")
    parser.add_argument("--variant", default="osprey")
    parser.add_argument("--games", type=int, default=3)
    arguments = parser.parse_args()
    agent = model_named(arguments.model) if arguments.model else stand_in
    results = [play(agent, seed, variant=arguments.variant) for seed in range(arguments.games)]
