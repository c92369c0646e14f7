"""The audit report: one HTML file that needs nothing else."""
