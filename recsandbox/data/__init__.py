"""Readers, the log and catalogue types, splits, shared matrix maths and the bundled sample."""
