"""Running a person's Python code that `py:` names: an agent, a network or a learner."""
