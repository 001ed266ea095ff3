"""What customers does when its database has gone back in time."""
