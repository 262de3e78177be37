"""recsandbox beside its peers, in one run. `make bench` sets the peers up and runs this."""
