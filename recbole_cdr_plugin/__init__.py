"""Cross-domain recommendation for RecBole. Importing this package registers its models."""

from recbole_cdr_plugin.core import __version__
from recbole_cdr_plugin.host import compat, registry

compat.install()
registry.install()

__all__ = ["__version__"]
