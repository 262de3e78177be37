"""The Mesa model and its days, the Gymnasium view of it, conversation and rewards."""
