"""The game in words, for language models. See `docs/language-models.md`."""

from osprey_env.text.grading import grade
from osprey_env.text.questions import Question, question
from osprey_env.text.text_game import TextGame, Turn

__all__ = ["Question", "TextGame", "Turn", "grade", "question"]
