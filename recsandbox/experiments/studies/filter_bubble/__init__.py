"""Whether a feedback loop narrows lists, and whether it narrows tastes."""
