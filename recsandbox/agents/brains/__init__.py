"""What decides for agents: the `Brain` interface, and the fitted, LLM and hybrid brains."""
