"""Access control, visitor sessions, workspaces, jobs and the cache that sessions share."""
