"""Train a language model on graded positions with TRL: a supervised warm-up, and then GRPO.

An untrained small model gives no readable answer, and so would get no signal from GRPO. The warm-up
teaches it the answer's form. The defaults suit a CPU, and are far too few steps to teach good play.
"""

import argparse
import os
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # TRL reports its use unless this is set.

import numpy as np
import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

import agents
from osprey_env import Rules, text

REPLY_TOKENS = 8


def reward(completions: list[Any], moves: list[Any], values: list[Any], **_: Any) -> list[float]:
    """TRL passes each of the dataset's columns by its name."""
    rows = ({"moves": own, "values": worth} for own, worth in zip(moves, values, strict=True))
    return [
        text.grade(chat[-1]["content"], row) for chat, row in zip(completions, rows, strict=True)
    ]


def with_best_answer(row: dict[str, Any]) -> dict[str, Any]:
    answer = f"Final answer: {np.argmax(row['values']) + 1}"
    return {"prompt": row["prompt"], "completion": [{"role": "assistant", "content": answer}]}


@torch.no_grad()
def report(stage: str, model: Any, tokenizer: Any, rows: list[dict[str, Any]]) -> np.ndarray:
    replies = []
    for row in rows:
        chat = tokenizer.apply_chat_template(
            row["prompt"], add_generation_prompt=True, return_tensors="pt", return_dict=True
        ).to(model.device)
        tokens = model.eval().generate(
            **chat, max_new_tokens=REPLY_TOKENS, do_sample=False, use_cache=True
        )
        replies.append(
            tokenizer.decode(tokens[0, chat["input_ids"].shape[1] :], skip_special_tokens=True)
        )
    grades = np.array([*map(text.grade, replies, rows)])
    chance = np.mean([np.mean(np.equal(row["values"], max(row["values"]))) for row in rows])
    print(
        f"{stage}: {np.mean(grades >= -1):.0%} readable and {np.mean(grades == 0):.0%} best, where "
        f"chance is {chance:.0%}. Its usual reply is {max(replies, key=replies.count)!r}, "
        f"{max(map(replies.count, replies))} times in {len(rows)}."
    )
    return grades


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--variant", default="mini")
    parser.add_argument("--warm-up", type=int, default=20, help="supervised steps")
    parser.add_argument("--steps", type=int, default=10, help="steps of GRPO")
    parser.add_argument("--tests", type=int, default=100, help="positions of the test split")
    parser.add_argument("--learning-rate", type=float, default=1e-4, help="GRPO takes a tenth")
    parser.add_argument("--out", default="runs/grpo")
    arguments = parser.parse_args()

    rules = Rules(variant=arguments.variant)
    train = agents.graded_positions(rules, 1000, seed=1, split="train")
    test = agents.graded_positions(rules, arguments.tests, seed=1, split="test")
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    shared = {
        "output_dir": arguments.out,
        "per_device_train_batch_size": 4,
        "use_cpu": not torch.cuda.is_available(),
        "bf16": False,
        "gradient_checkpointing": False,
        "save_strategy": "no",
        "report_to": "none",
    }
    report("Untrained", model, tokenizer, test)

    settings = SFTConfig(
        max_steps=arguments.warm_up,
        learning_rate=arguments.learning_rate,
        max_length=None,
        **shared,
    )
    examples = Dataset.from_list([*map(with_best_answer, train)])
    SFTTrainer(model, settings, train_dataset=examples, processing_class=tokenizer).train()
    warm = report("After the warm-up", model, tokenizer, test)

    settings = GRPOConfig(
        max_steps=arguments.steps,
        learning_rate=arguments.learning_rate / 10,
        num_generations=4,
        max_completion_length=REPLY_TOKENS,
        **shared,
    )
    trainer = GRPOTrainer(
        model, reward, settings, Dataset.from_list(train), processing_class=tokenizer
    )
    trainer.train()
    trainer.save_model()
    report("After GRPO", model, tokenizer, test)
