"""What `cdr convert` takes beyond the reading options."""

from dataclasses import dataclass

from recbole_cdr_plugin.tables.options import ReadOptions


@dataclass(frozen=True)
class ConvertOptions(ReadOptions):
    pass
