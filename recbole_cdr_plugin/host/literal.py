"""RecBole's Config for values that are parsed already."""

from copy import deepcopy
from typing import Any

from recbole_cdr_plugin.core.errors import CdrError, SettingsError


def literal_config(model: Any, dataset: str | None, config_dict: dict[str, Any], **_: Any) -> Any:
    """Config itself would read sys.argv and run every string through eval()."""
    from recbole.config import Config

    config = Config.__new__(Config)
    config._load_cmd_line, config._load_variable_config_dict = dict, deepcopy
    try:
        config.__init__(model, dataset, None, config_dict)
    except CdrError:
        raise
    except (ValueError, TypeError, RuntimeError) as error:
        raise SettingsError(f"RecBole refuses these settings: {error}") from None
    del config._load_cmd_line, config._load_variable_config_dict
    return config
