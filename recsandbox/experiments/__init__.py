"""From a config to a report: studies, and all that runs, scores and stores them."""
