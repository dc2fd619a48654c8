import os

import pytest

from fairtrial.engine.cluster.parcels import LARGEST_BATCH, Inbox, Item, batches
from fairtrial.model import HarnessError


def deliver(items, folder):
    inbox, sizes = Inbox(lambda item: str(folder / item.digest)), []
    for batch in batches(items):
        sizes.append(sum(len(piece.content or b"") for piece in batch))
        inbox.take(batch)
    return sizes


def test_a_large_file_is_never_held_whole(tmp_path):
    content = os.urandom(3 * LARGEST_BATCH + 1)
    (tmp_path / "large").write_bytes(content)
    item = Item.of(os.fsencode(tmp_path / "large"))
    assert max(deliver([item], tmp_path / "in")) == LARGEST_BATCH
    assert (tmp_path / "in" / item.digest).read_bytes() == content


@pytest.mark.parametrize("damaged", [b"", b"righ", b"wrong"])
def test_a_file_that_does_not_match_its_hash_is_not_kept(tmp_path, damaged):
    (tmp_path / "file").write_bytes(b"right")
    item = Item.of(os.fsencode(tmp_path / "file"))
    (tmp_path / "file").write_bytes(damaged)
    with pytest.raises(HarnessError, match="does not match its hash"):
        deliver([item], tmp_path / "in")
    assert os.listdir(tmp_path / "in") == []
