import gzip

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fairtrial.ml.baseline.automl.encoders.tables import as_numbers, with_thousands
from fairtrial.ml.baseline.automl.features import Features, column_kinds
from fairtrial.ml.baseline.automl.files import Unreadable
from fairtrial.ml.baseline.automl.inputs import read_groups, read_input, read_split
from tests.ml.baseline import synthetic


def folder_of(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path


@pytest.mark.parametrize(
    "files",
    [
        {"data.csv": "id,dna\n007,ACGT\nNA,GGCC\n"},
        {"data.csv": "\ufeffdna;ID\r\nACGT; 007\r\n;\r\n\r\nGGCC;NA\r\n", "README.txt": "Hello"},
        {"data.csv": "My reads\n\nid, dna \n007, ACGT\nNA, GGCC\n"},
        {"data.tsv.gz": gzip.compress(b"sample\tdna\n007\tACGT\nNA\tGGCC\n")},
        {"data.csv": ",id,dna\n0,007,ACGT\n1,NA,GGCC\n"},
        {"all.fasta": ">007 a note\nAC\nGT\n>NA\nGGCC\n"},
        {"reads/007.fa": ">x\nACGT\n", "reads/NA.txt": "GGCC", "reads/.DS_Store": ""},
        {"data.csv": "id,file\n007,a.txt\nNA,reads/b.txt\n"}
        | {"reads/a.txt": "ACGT", "reads/b.txt": "GGCC", "reads/spare.txt": "A"},
    ],
)
def test_each_layout_gives_the_same_rows(tmp_path, files):
    table = read_input(folder_of(tmp_path, files))
    assert table.squeeze().to_dict() == {"007": "ACGT", "NA": "GGCC"}


@pytest.mark.parametrize("name", ["a.1", "a.1.txt", "notes/x/a.1.txt", "x/a.1.txt", "x"])
def test_an_id_may_be_a_file_s_stem_name_path_or_folder(tmp_path, name):
    files = {"input/notes/x/a.1.txt": "Hello", "labels.csv": f"id,numeric_label\n{name},1\n"}
    table, _ = read_split(folder_of(tmp_path, files))
    assert table.iloc[:, 0].to_dict() == {name: "Hello"}


def test_tables_are_joined_by_id_and_codes_stay_as_written(tmp_path):
    files = {"a.csv": "id,x\n1,01\n2,02\n", "b.csv": "id,x\n2,20\n1,10\n"}
    table = read_input(folder_of(tmp_path, files), text=["a.csv:x"])
    assert table.loc["1"].to_dict() == {"a.csv:x": "01", "b.csv:x": 10}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"input/data.npz": ""}, "data.npz"),
        ({"input/data.csv": "id,x\na,1\na,2\n"}, "data.csv: .* a repeats"),
        ({"input/data.csv": "id,x\nb,1\n"}, "data.csv: no row or file has the id a"),
        ({f"input/series/{n}.csv": "t,x" for n in range(20)}, "series/0.csv.* and 17 more"),
        ({"input/data.csv": ""}, "data.csv"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, files, message):
    with pytest.raises(Unreadable, match=message):
        read_split(folder_of(tmp_path, files | {"labels.csv": "id,numeric_label\na,1\n"}))


def test_columns_are_known_by_their_values():
    random = np.random.default_rng(0)
    tasks = synthetic.mixed, synthetic.pairs, synthetic.proteins, synthetic.reviews
    table = pd.concat([task(200, random)[0] for task in tasks], axis=1)
    table["price"] = [f"{n},5" for n in range(200)]
    table["country"] = ["GERMANY", "SWEDEN", "FINLAND", "CANADA"] * 50
    table["patient"] = range(200)
    assert column_kinds(table, ignored=["patient"]) == {
        **dict.fromkeys(["x", "size", "noise", "price"], "number"),
        **dict.fromkeys(["colour", "shop", "country"], "category"),
        **dict.fromkeys(["target", "guide"], "nucleotides"),
        "day": "date",
        "protein": "protein",
        "review": "text",
    }


def test_commas_in_numbers_are_read_by_their_column():
    table = pd.DataFrame({"a": ["1,250", "\N{MINUS SIGN}0,5"], "b": ["1,250", "999"]})
    table = table.assign(c=["1.250,5", "2.000"], d=["1 250,5", "12\u00a0000"])
    numbers = as_numbers(table, with_thousands(table)).tolist()
    assert numbers == [[1.25, 1250, 1250.5, 1250.5], [-0.5, 999, 2000, 12000]]
    # In new rows of a column that had no commas.
    assert as_numbers(pd.DataFrame({"a": ["1,250", "1,5"]}), {}).tolist() == [[1250], [1.5]]


def test_gaps_and_unseen_values_in_new_rows_give_finite_features():
    random = np.random.default_rng(0)
    tasks = synthetic.mixed, synthetic.pairs, synthetic.proteins, synthetic.reviews
    table = pd.concat([task(60, random)[0] for task in tasks], axis=1)
    features = Features(table, column_kinds(table))
    strange = pd.DataFrame(dict.fromkeys(table, (None, "", "ü?", "A" * 3000, "inf", "1e300")))
    for rows in (strange, strange[:1]):
        matrices = features(rows)
        assert all(np.isfinite(part.sum()) and part.shape[0] == len(rows) for part in matrices)
    with pytest.raises(Unreadable, match="lacks guide"):
        features(table.drop(columns="guide"))


def test_sixteen_bit_images_keep_their_depth_and_a_broken_one_is_named(tmp_path):
    for name, level in (("a", 1000), ("b", 30000)):
        Image.fromarray(np.full((5, 9), level, np.uint16)).save(tmp_path / f"{name}.png")
    table = read_input(tmp_path)
    features = Features(table, column_kinds(table))
    dark, bright = features(table).basic
    assert (dark < bright).all()
    (tmp_path / "b.png").write_text("not an image")
    with pytest.raises(Unreadable, match=r"b\.png"):
        features(table)


def encoded(cells, new=None):
    table = pd.DataFrame({"a": cells})
    rows = table if new is None else pd.DataFrame({"a": new})
    basic, derived, wide = Features(table, column_kinds(table))(rows)
    return np.hstack([basic, derived, wide.toarray()])


def full_width(text):
    return "".join(chr(ord(letter) + 0xFEE0) for letter in text)


DAYS = pd.date_range("2019-11-03", periods=40, freq="11D")


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%-m/%-d/%y 12:00 AM EST",
            "%d.%m.%y",
            "%d-%m-%Y 00:00",
            "%Y/%m/%d",
        ),
        *("%Y%m%d", "%Y年%-m月%-d日", "%d %b %Y", "%d-%b-%y", "%A, %B %-d, %Y", "%d%b%Y"),
    ],
)
def test_dates_in_any_spelling_are_read_as_iso_dates_are(spelling):
    clean, cells = DAYS.strftime("%Y-%m-%d"), DAYS.strftime(spelling)
    assert np.array_equal(encoded(cells), encoded(clean))
    # Alone, the first could be 11 March or 3 November.
    assert np.array_equal(encoded(cells, cells[:1]), encoded(clean, clean[:1]))


def test_only_dates_are_taken_for_dates():
    table = pd.DataFrame({"packed": DAYS.strftime("%Y%m%d").astype(float)})
    table["amount"] = range(20_000_000, 20_004_000, 100)
    table["version"] = [f"1.{n % 5}.{n % 3}" for n in range(40)]
    table["month"] = DAYS.strftime("%B")
    table["note"] = DAYS.strftime("%d/%m/%Y was the day on which it broke")
    kinds = column_kinds(table)
    assert [name for name in kinds if kinds[name] == "date"] == ["packed"]


def test_full_width_digits_are_digits():
    for clean in ([str(n / 4 - 3) for n in range(40)], list(DAYS.strftime("%Y/%m/%d"))):
        typed = [full_width(cell) if n % 3 else cell for n, cell in enumerate(clean)]
        assert np.array_equal(encoded(typed), encoded(clean))


def test_a_sequence_is_the_same_in_lower_case_as_rna_and_in_blocks():
    random = np.random.default_rng(0)
    clean = [synthetic.word(random, 60) for _ in range(30)]
    typed = [f"{cell[:30]} {cell[30:]}".lower().replace("t", "u") for cell in clean]
    assert np.array_equal(encoded(typed), encoded(clean))
    assert encoded([*clean, clean[0] + "A", " "]).shape[1] == encoded(clean).shape[1]


@pytest.mark.parametrize("kind", ["nucleotides", "protein", "text", "image", "date"])
def test_a_column_may_be_empty_in_the_training_rows(kind):
    table = pd.DataFrame({"dna": ["ACGTACGT", "GGCCAATT"], "rare": [None, None]})
    features = Features(table, {"dna": "nucleotides", "rare": kind})
    assert np.isfinite(features(table.assign(rare="ACGT")).basic).all()


def test_a_picture_is_the_same_however_it_is_saved(tmp_path):
    levels = np.random.default_rng(0).integers(256, size=(16, 16), dtype=np.uint8)
    grey, turned = Image.fromarray(levels), Image.Exif()
    turned[0x0112] = 3  # the orientation: upside down
    grey.save(tmp_path / "grey.png")
    grey.convert("RGBA").save(tmp_path / "colour.png")
    grey.rotate(180).save(tmp_path / "turned.png", exif=turned)
    Image.fromarray(levels.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(levels.T).save(tmp_path / "other.png")
    paths = sorted(tmp_path.iterdir())
    colour, deep, plain, other, upright = encoded(paths)
    assert all(np.allclose(each, plain, atol=0.01) for each in (colour, deep, upright))
    assert not np.allclose(other, plain, atol=0.01)

    # Neither has any red: ink on a transparent ground, and green among grey training pictures.
    nothing = np.zeros_like(levels)
    for name, bands in (("ink", [nothing] * 3 + [levels]), ("green", [nothing, levels, nothing])):
        Image.fromarray(np.dstack(bands)).save(tmp_path / f"{name}.png")
        seen, black = encoded(paths, [tmp_path / f"{name}.png", None])
        assert not np.allclose(seen, black, atol=0.01)


def test_two_splits_that_use_the_same_ids_keep_their_own_groups(tmp_path):
    files = {f"{split}/labels.csv": "id,numeric_label\na,0\nb,1\n" for split in ("one", "two")}
    files |= {"one/groups.csv": "id,group\na,5\nb,5\n", "two/groups.csv": "id,group\na,6\nb,5\n"}
    folder_of(tmp_path, files)
    assert read_groups([tmp_path / "one", tmp_path / "two"]).tolist() == [0, 0, 1, 0]
