"""The open interface, the built-in models, adapters and the conformance check."""
