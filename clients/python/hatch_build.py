"""Packs the shared SQL where Git has checked out its link as a text file, as it does on Windows."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LINK = "src/mylock/sql/shared"


class SharedSql(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        link = Path(self.root, LINK)
        if link.is_file():
            folder = (link.parent / link.read_text(encoding="utf-8")).resolve()
            build_data["force_include"][str(folder)] = self.build_config.get_distribution_path(LINK)
