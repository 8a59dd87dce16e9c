"""Packs the SQL that all of mylock's clients share."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# A link in a checkout, and a folder in an sdist. On Windows, Git writes a link as a file that names its target.
SHARED = "src/mylock/sql/shared"


class SharedSql(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            path = Path(self.root, SHARED)
            folder = path.parent / path.read_text(encoding="utf-8") if path.is_file() else path
            build_data["force_include"][str(folder.resolve())] = self.build_config.get_distribution_path(SHARED)
