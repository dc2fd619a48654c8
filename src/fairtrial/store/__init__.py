"""Records and file contents on disk."""

from fairtrial.store.blobs import Blobs
from fairtrial.store.files import from_json, locked, remove, to_json, write_atomically
from fairtrial.store.runs import TRANSCRIPT, RunFolder
from fairtrial.store.secrets import Secrets
from fairtrial.store.store import Store

__all__ = [
    "TRANSCRIPT",
    "Blobs",
    "RunFolder",
    "Secrets",
    "Store",
    "from_json",
    "locked",
    "remove",
    "to_json",
    "write_atomically",
]
