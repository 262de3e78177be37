"""Simulated people: profile, taste model, brains and actions."""
