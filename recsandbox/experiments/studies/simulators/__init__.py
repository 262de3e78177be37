"""ConvApparel's simulators of what a user says, against people."""
