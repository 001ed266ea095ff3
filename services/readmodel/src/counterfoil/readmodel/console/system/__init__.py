"""The System page: whether everything is working, and if not, what is not."""
