"""The comparison of recommenders: who wins, why, for whom, and whether it may be released."""
