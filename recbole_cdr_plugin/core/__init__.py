"""What every layer shares: errors, safe writes, ids and interactions."""

__version__ = "0.2.0"
