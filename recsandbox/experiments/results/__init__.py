"""What a run stores: trials, tables, findings, the run folder, and exports from it."""
