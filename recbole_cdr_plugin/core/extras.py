"""Optional dependencies."""

from importlib.util import find_spec

from recbole_cdr_plugin.core.errors import SettingsError


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise SettingsError(
            f"This needs {module}. Install it with: pip install 'recbole_cdr_plugin[{extra}]'"
        )
