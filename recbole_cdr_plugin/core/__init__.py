"""What every layer shares: errors, safe writes, ids, atomic files and settings."""

__version__ = "0.1.0"
