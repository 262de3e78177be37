"""Plumbing that every layer shares: errors, settings, keyed draws, caching and progress."""
