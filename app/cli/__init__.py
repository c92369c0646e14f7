"""The `trajleak` command."""
