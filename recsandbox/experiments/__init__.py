"""Configs, studies, statistics, the run folder, the report and presets."""
