"""One caller's wait for each of the client's methods, and so each route, and for each command."""
