"""From files, as people really save them, to tables and logs."""
