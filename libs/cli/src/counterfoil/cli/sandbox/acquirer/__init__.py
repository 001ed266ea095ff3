"""A simulated acquirer. It shares no code with the rail that calls it."""

from counterfoil.cli.sandbox.acquirer.api import Acquirer

__all__ = ["Acquirer"]
