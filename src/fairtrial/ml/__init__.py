"""The door for Agentomics-ML datasets. Importing this package loads no scientific library."""

from importlib.util import find_spec

from fairtrial.model import missing_extra

_LIBRARIES = ("numpy", "scipy", "pandas", "sklearn", "PIL", "matplotlib", "typst", "uv")


def require_libraries() -> None:
    if not all(map(find_spec, _LIBRARIES)):
        raise missing_extra("ml", "fairtrial ml")
