"""The built-in recommenders. Each has the same interface as a user's plug-in."""
