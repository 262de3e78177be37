"""The studies in which agents and recommenders talk, and all that only they use."""
