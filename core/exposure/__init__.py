"""The exposure rate: how much of a trip an attacker recovers from its released points."""
