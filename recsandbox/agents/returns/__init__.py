"""When people come back, if ever, learned from the times in the log."""
