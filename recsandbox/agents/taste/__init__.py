"""What a person would watch and how they would rate it, learned from the log."""
