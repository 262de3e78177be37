"""The paper's experiments as presets, and its published figures to set beside ours."""
