"""Records and file contents on disk."""

from fairtrial.store.files import from_json, locked, to_json, write_atomically
from fairtrial.store.runs import TRANSCRIPT, RunFolder
from fairtrial.store.store import Store

__all__ = ["TRANSCRIPT", "RunFolder", "Store", "from_json", "locked", "to_json", "write_atomically"]
