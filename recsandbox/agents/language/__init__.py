"""The user model on a local language model: its prompts, its answers, and the examples that teach it."""
