"""Cutting events into parts, and only then deriving each part's pairs of a user and an item."""
