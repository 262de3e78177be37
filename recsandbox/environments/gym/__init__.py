"""Browsing as a Gymnasium environment, for training a policy."""
