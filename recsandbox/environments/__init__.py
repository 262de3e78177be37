"""The Mesa browsing model, the Gymnasium view of it, conversation and rewards."""
