"""Payment files, by upload and over SFTP. Each is checked whole, stored, then paid in order."""
