"""The whole bank at a glance."""
