from fairtrial.report.pages.trials import diff_page
from fairtrial.store import Secrets, Store
from fairtrial.workspace import Archive

AGENT = """
    rm PRD.md
    printf '[A note.]\\ndiff --git a/fake b/fake\\n@@ -1 +1 @@\\n++ x\\n' > 'a b'
    printf '\\0' > binary
    seq 5000 > long
    mkdir node_modules && echo x > node_modules/x.js
"""


def test_a_real_diff_is_split_by_file_whatever_the_files_hold(fairtrial):
    fairtrial.bench({"busy": AGENT})
    fairtrial("bench", "run", "task")
    store = Store(fairtrial.store)
    page = diff_page(Archive(store), *store.run("latest").records(), Secrets({}))
    files = {file["path"]: file for file in page["files"]}
    assert {path: (f["kind"], f["added"], f["removed"]) for path, f in files.items()} == {
        "PRD.md": ("removed", 0, 1),
        "a b": ("added", 4, 0),
        "binary": ("added", 0, 0),
        "long": ("added", 5000, 0),
    }
    assert "binary" in files["binary"]["lines"][-1]
    assert "2,001 more lines" in files["long"]["lines"][-1]
    (note,) = page["notes"]
    assert "node_modules" in note
