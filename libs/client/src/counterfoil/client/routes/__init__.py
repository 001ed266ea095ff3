"""The services' routes, a module for each subject: an asynchronous class and its blocking twin."""
