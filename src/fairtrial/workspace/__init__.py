"""Bases, lent folders, deltas and repositories."""

from fairtrial.workspace.archive import Archive
from fairtrial.workspace.bases import Built, build_base
from fairtrial.workspace.folder import Folder
from fairtrial.workspace.pool import FolderPool
from fairtrial.workspace.tree import Tree

__all__ = ["Archive", "Built", "Folder", "FolderPool", "Tree", "build_base"]
