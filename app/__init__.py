"""The interfaces: the dashboard and the command line."""
