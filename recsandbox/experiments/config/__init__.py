"""A run's config: its schema, how it is loaded, and what makes one run differ from another."""
