"""What payments does when a database has gone back in time."""
