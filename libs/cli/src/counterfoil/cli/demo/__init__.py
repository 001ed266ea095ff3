"""A small bank, driven through the public API and the sandbox alone.

Set-up uses fixed ids, so starting the demo again replays it and adds nothing.
"""
