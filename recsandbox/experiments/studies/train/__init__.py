"""Tuning a user model, and measuring it on held-out behaviour."""
