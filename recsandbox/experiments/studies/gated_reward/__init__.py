"""SearchLLM's gated reward against a linear one, and all that only that study uses."""
