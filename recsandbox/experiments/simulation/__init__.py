"""Running trials: the `Lab` that a study gets, the simulator, shared resources and executors."""
