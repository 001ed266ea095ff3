"""What the tests share: real servers, services in process, and the stack as a user runs it."""
