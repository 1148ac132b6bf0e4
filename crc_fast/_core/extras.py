"""Optional packages."""

import importlib
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    """Import a module that one of the package's extras installs, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs the {module} package. In the clone: pip install ".[{extra}]"'
        ) from error
