"""Policies that go around another policy and change what it shows."""
