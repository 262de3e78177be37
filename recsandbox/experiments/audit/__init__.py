"""How far a verdict can be believed: agents scored against real behaviour that they never saw."""
