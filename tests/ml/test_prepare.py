import csv
import json
import os
import random
import shutil
from itertools import chain

import pytest

from fairtrial.ml.data import marks
from fairtrial.ml.data.metadata import Overrides
from fairtrial.ml.data.prepare import prepared
from fairtrial.ml.data.splits import Dataset
from fairtrial.model import InputError
from tests.ml import kit

CLASSES = '{"task_type": "classification"}'
FOLDERS = {
    "metadata.json": CLASSES,
    "train/input/data.csv": "id,x\n007,1\n7,2\nc,3\n",
    "train/labels.csv": "id,label\n007,dog\n7,cat\nc,dog\n",
    "test/input/data.csv": "id,x\nd,4\n",
    "test/labels.csv": "id,label\nd,cat\n",
}
MANY_CATS = "".join(f"{number},cat\n" for number in range(10))
FLAT = {"metadata.json": '{"task_type": "regression", "label_column": "y"}'}


@pytest.fixture
def prepare(fairtrial):
    def prepare(files=None, **overrides):
        fairtrial.write({f"d/{name}": text for name, text in (files or {}).items() if text})
        with prepared(fairtrial.project / "d", fairtrial.project, Overrides(**overrides)) as found:
            return found

    return prepare


def labels(folder):
    return {name: row["numeric_label"] for name, row in kit.read_csv(folder / "labels.csv").items()}


def test_the_test_split_is_prepared_apart(fairtrial):
    done = fairtrial("ml", "prepare", kit.EXAMPLES / "digits_png")
    public = fairtrial.project / "prepared_datasets/digits_png"
    hidden = fairtrial.project / "prepared_test_sets/digits_png"
    assert "10 classes. Rows: 1,077 train, 360 validation, 360 test" in done.stdout
    shown = sorted(path.name for path in public.glob("[!.]*"))
    assert shown == ["dataset_description.md", "metadata.json", "train", "validation"]
    assert labels(hidden / "test") == labels(kit.EXAMPLES / "digits_png/test")
    assert len(os.listdir(hidden / "test/input/images")) == 360
    metadata = json.loads((public / "metadata.json").read_text())
    assert (metadata["input_structure"], metadata["splits"]["train_rows"]) == (["images/"], 1077)


@pytest.mark.parametrize(
    ("metadata", "cells", "numbers"),
    [
        ({}, "label:dog cat dog", "1 0 1"),
        ({}, "label:\u00e9 a e\u0301", "1 0 1"),
        ({}, "label:10 9 10.0", "1 0 1"),
        ({}, "numeric_label:3 -1 3.0", "3 -1 3"),
        ({"positive_class": "cat", "negative_class": "dog"}, "label:dog cat dog", "0 1 0"),
        ({"label_to_scalar": {"a": 5, "A": 2}}, "label:a A a", "5 2 5"),
        ({"task_type": " Regression"}, "label:1e2 2.5 -3", "100.0 2.5 -3.0"),
    ],
)
def test_labels_become_numbers_and_ids_stay_text(prepare, metadata, cells, numbers):
    column, _, values = cells.partition(":")
    rows = "".join(f"{i},{v}\n" for i, v in zip(["007", "7", "c"], values.split(), strict=True))
    found = prepare(
        {
            "metadata.json": json.dumps({"task_type": "classification"} | metadata),
            "train/input/data.csv": FOLDERS["train/input/data.csv"],
            "train/labels.csv": f"id,{column}\n{rows}",
        }
    )
    assert labels(found.public / "train") == dict(
        zip(["007", "7", "c"], numbers.split(), strict=True)
    )
    assert not found.hidden.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metadata.json": None}, "the task_type is not given.*--task-type"),
        ({"metadata.json": '{"task_type": "ranking"}'}, "metadata.json:1: 'task_type' must be"),
        ({"metadata.json": CLASSES[:-1] + ', "positive_class": "cat"}'}, "Give both"),
        ({"metadata.json": CLASSES[:-1] + ', "group_column": "site"}'}, "no such column"),
        ({"metadata.json": '{"task_type": "regression"}'}, "labels.csv:2: label is 'dog', not a"),
        ({"val/labels.csv": "id"}, "val: is not part of a dataset. Did you mean 'validation'"),
        ({"test.csv": "id"}, "test.csv: is not laid out as train is"),
        ({"test/labels.csv": None}, "test/labels.csv: is missing"),
        ({"test/input/more.txt": "x"}, "holds data.csv, more.txt, and train/input holds data.csv"),
        ({"test/labels.csv": "id,label\n"}, "has no rows"),
        ({"test/labels.csv": "name,class\nd,cat\n"}, "It needs id, and numeric_label or label"),
        ({"test/labels.csv": "id,label\nd,cat\n\nd,cat\n"}, "csv:4: the id 'd' is repeated"),
        ({"test/labels.csv": "id,label\n,cat\n"}, "csv:2: the id is blank"),
        ({"test/labels.csv": "id,label\nd,\n"}, "csv:2: the label is blank"),
        ({"test/labels.csv": "id,label\nd,[cat]\n"}, "is a list"),
        ({"test/labels.csv": "id,label\nd,eel\n"}, "the class 'eel' is not one of cat, dog"),
        ({"test/labels.csv": "id,label\n0d,cat\n"}, "no row or file for the id '0d'"),
        ({"train/labels.csv": "id,label\n7,cat\nc,Cat\n"}, "in another letter case"),
        ({"train/labels.csv": "id,label\nc,cat.\n" + MANY_CATS}, "csv:2: .* much like 'cat'"),
        ({"train/labels.csv": "id,label\n7,cat\nc,cat\n"}, "all rows have the same label"),
        ({"train/labels.csv": "id,numeric_label\n7,1\nc,0.5\n"}, "csv:3: .* not a whole number"),
    ],
)
def test_a_fault_is_named_with_its_place(prepare, fairtrial, change, message):
    with pytest.raises(InputError, match=message):
        prepare(FOLDERS | change)
    assert not list(fairtrial.project.glob("prepared_*/*d*"))


def test_a_link_in_the_dataset_is_refused(prepare, fairtrial):
    prepare(FOLDERS)
    (fairtrial.project / "d/train/input/hint").symlink_to("../../test/labels.csv")
    with pytest.raises(InputError, match="hint"):
        prepare()


@pytest.mark.parametrize(
    "text",
    [
        "a,y,b\n1.5,2.5,x\n3,4,z\n",
        "\ufeffExport\r\n\r\na;Y;b\r\n1,5;2,5;x\r\n3;4;z\r\n;;\r\n",
        ",a,y,b\n0,1.5,2.5,x\n1,3,4,z\n",
    ],
)
def test_flat_files_become_an_input_without_the_label(prepare, text):
    found = prepare(FLAT | {"train.csv": text, "test.csv": "b,a,y\nw,7,8\n"})
    train, test = found.public / "train", found.hidden / "test"
    assert (train / "input/data.csv").read_text() == "id,a,b\ntrain-0,1.5,x\ntrain-1,3,z\n"
    assert (test / "input/data.csv").read_text() == "id,a,b\ntest-0,7,w\n"
    assert labels(train) == {"train-0": "2.5", "train-1": "4.0"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,y\n"1,250",1\n3,2\n', "train.csv:2: a is '1,250'.*thousands"),
        ("id,a,y\n1,2,3\nTotal,2,3\n", "train.csv:3: the last row is a total"),
        ("a,yy\n1,2\n", r"the column 'y' \(label_column\) is missing"),
    ],
)
def test_a_doubtful_flat_file_is_refused(prepare, text, message):
    with pytest.raises(InputError, match=message):
        prepare(FLAT | {"train.csv": text})


def test_a_dataset_is_prepared_again_only_when_either_side_has_changed(prepare):
    file = prepare(FOLDERS).public / "train/labels.csv"
    first = file.stat().st_mtime_ns
    assert prepare().public.joinpath("train/labels.csv").stat().st_mtime_ns == first
    assert labels(prepare({"test/labels.csv": "id,label\nd,dog\n"}).hidden / "test") == {"d": "1"}
    shutil.rmtree(prepare().hidden)
    assert labels(prepare().hidden / "test") == {"d": "1"}


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_leaks_are_reported(prepare, task):
    draw = random.Random(0)
    ys = [draw.randrange(3 if task == "classification" else 1000) for _ in range(100)]
    rows = [f"{draw.random()},{2 * y + 1},{y}\n" for y in ys]
    files = {"train.csv": "".join(["a,code,y\n", *rows]), "test.csv": f"a,code,y\n{rows[5]}1,1,0"}
    copied, telling = prepare(files, task_type=task).receipt.notes
    assert copied.startswith("1 of 2 test rows have an input identical to a row of train")
    assert "'train-5'" in copied
    assert telling.startswith("the column 'code' alone gives the label away")


def test_an_order_that_tells_the_label_is_reported_where_it_cannot_be_hidden(prepare):
    rows = "".join(f"s{number},{number // 50}\n" for number in range(150))
    files = {"train/labels.csv": f"id,label\n{rows}", "train/input/x.npy": "rows"}
    *_, by_id, by_place = prepare(files, task_type="classification").receipt.notes
    assert by_id.startswith("the id alone gives the label away")
    assert by_place.startswith("the rows are sorted by label")


@pytest.mark.parametrize(("name", "is_a_count"), [("{}", True), ("g{}x", False)])
def test_held_out_tables_are_shuffled_together(prepare, tmp_path, name, is_a_count):
    ids = [name.format(number) for number in range(60)]
    quoted = "".join(f'"{i};""\r\n{i}";{i};{n}\r\n' for n, i in enumerate(ids))
    files = {
        "train/input/a.csv": f"text;id;n\r\n{quoted}".rstrip().encode(),
        "train/input/b.csv": "id,step\n" + "".join(f"{i},{i}-{s}\n" for s in "ab" for i in ids),
        "train/input/c.csv": ",id\n" + "".join(f'"{n}",{i}\n' for n, i in enumerate(ids)),
        "train/labels.csv": "id,label\n" + "".join(f"{i},{n // 30}\n" for n, i in enumerate(ids)),
    }
    data = Dataset(prepare(files, task_type="classification").public)
    split, again = (data.write_held_out({"train": ids[1:]}, tmp_path / at) for at in "12")
    assert (split.input / "a.csv").read_bytes() == (again.input / "a.csv").read_bytes()
    with open(split.input / "a.csv", newline="") as file:
        _, *rows = csv.reader(file, delimiter=";")
    true = dict(zip(split.shown_ids, split.labels, strict=True))
    order = [true[shown] for _, shown, _ in rows]
    assert sorted(order) == sorted(ids[1:]) and order != ids[1:]
    assert [row[::2] for row in rows] == [[f'{i};"\r\n{i}', str(ids.index(i))] for i in order]
    steps = [f"{shown},{true[shown]}-{step}" for _, shown, _ in rows for step in "ab"]
    assert (split.input / "b.csv").read_text().split() == ["id,step", *steps]
    counted = [f"{place},{shown}" for place, (_, shown, _) in enumerate(rows)]
    assert (split.input / "c.csv").read_text().split() == [",id", *counted]
    assert (split.shown_ids != ids[1:]) == is_a_count


@pytest.mark.parametrize("rows", ["NA,1\n,\nnull,2\n,\nc,3\n", "NA,1,\nnull,2,\nc,3,\n"])
@pytest.mark.parametrize("header", ["id,x\n", "id,x,never_filled\n"])
def test_a_copy_is_found_whatever_its_id_and_the_empty_cells_around_it(prepare, header, rows):
    files = {
        "train/input/data.csv": header + rows,
        "train/labels.csv": "id,label\nNA,dog\nnull,cat\nc,dog\n",
        "test/input/data.csv": f"{header}d,2\n",
    }
    notes = prepare(FOLDERS | files).receipt.notes
    assert "identical to a row of train, such as 'null'" in notes[-1]


def test_a_table_that_cannot_be_divided_is_named_with_its_fault(prepare):
    notes = prepare(FOLDERS | {"train/input/data.csv": "id,x\n007,1\n7,2,5\nc,3\n"}).receipt.notes
    assert "train/input/data.csv:3: the row has 3 cells, and the header has 2" in notes[-1]


def test_many_files_are_marked_in_other_processes_as_few_are_in_this_one(monkeypatch):
    paths = sorted(map(str, kit.EXAMPLES.glob("digits_png/test/input/images/*")))[:70]
    alone = marks.mark_files(paths)
    monkeypatch.setattr(marks, "_WORTH_PROCESSES", 0)
    assert marks.mark_files(paths).tolist() == alone.tolist()
    assert len(set(alone[:, 0])) == 70


def sides(found, seed=0):
    data = Dataset(found.public)
    selection = data.choose_selection(seed)
    return [[*chain(*rows.values())] for rows in (selection, *data.first_split(selection, seed))]


def assert_together(found, family):
    for seed in range(3):
        selection, train, validation = ({family(i) for i in ids} for ids in sides(found, seed))
        assert selection and validation and len(train) > len(selection)
        assert not (selection & train or selection & validation or train & validation)


def related_rows(make):
    draw = random.Random(1)
    return "".join(
        f"{number}-{member},{row},{draw.random()}\n"
        for number in range(150)
        for member, row in enumerate(make(draw))
    )


def one_site(draw):
    site = draw.random()
    return [f"s{site},{draw.random()}" for _ in range(3)]


def one_mix(draw):
    mix = [draw.uniform(0, 500) for _ in range(6)]
    return [",".join(f"{v:.{digits}f}" for v in [*mix, age]) for digits, age in ((0, 3), (2, 90))]


def one_gene(draw):
    gene = "".join(draw.choices("ACGT", k=100))
    return [gene, gene[:40] + "T" + gene[41:], gene[3:] + "ACG"]


@pytest.mark.parametrize(
    ("columns", "make", "metadata"),
    [
        ("site,a", one_site, {"group_column": "Site"}),
        ("a,b,c,d,e,f,age", one_mix, {}),
        ("sequence", one_gene, {}),
    ],
)
def test_related_rows_stay_on_one_side(prepare, columns, make, metadata):
    metadata = json.dumps({"task_type": "regression"} | metadata)
    found = prepare(
        {"metadata.json": metadata, "train.csv": f"id,{columns},y\n{related_rows(make)}"}
    )
    assert_together(found, lambda name: name.split("-")[0])


def test_rows_that_are_alike_because_there_are_few_values_are_not_one_group(prepare):
    draw = random.Random(2)
    rows = (",".join(map(str, draw.choices([0, 1], k=8))) + "\n" for _ in range(600))
    found = prepare({"metadata.json": CLASSES, "train.csv": "a,b,c,d,e,f,g,y\n" + "".join(rows)})
    assert 100 < len(sides(found)[0]) < 140


def test_tables_are_divided_and_merged_as_they_were_written(prepare, tmp_path):
    rows = 'a;"two\r\nlines"\r\nb;1,5\r\na;again\r\nunlabelled;x'
    top = "Notes\r\n\r\nID;text\r\n"
    found = prepare(
        {
            "metadata.json": CLASSES,
            "train/input/t.csv": (top + rows).encode(),
            "train/input/scans/a.nii.gz": "a",
            "train/input/scans/b.nii.gz": "b",
            "train/input/reference.txt": "same",
            "train/labels.csv": "id,label\na,x\nb,y\n",
            "validation/input/t.csv": f"{top}c;last".encode(),
            "validation/input/scans/c.nii.gz": "c",
            "validation/input/reference.txt": "same",
            "validation/labels.csv": "id,label\nc,x\n",
        }
    )
    merged = Dataset(found.public).write({"train": ["a"], "validation": ["c"]}, tmp_path / "new")
    expected = f'{top}a;"two\r\nlines"\r\na;again\r\nc;last\n'
    assert (merged.input / "t.csv").read_bytes() == expected.encode()
    assert sorted(os.listdir(merged.input / "scans")) == ["a.nii.gz", "c.nii.gz"]
    assert (merged.input / "reference.txt").read_text() == "same"


def test_a_table_beside_an_array_is_not_divided(prepare):
    files = FOLDERS | {"train/input/x.npy": "one", "test/input/x.npy": "two"}
    assert prepare(files).metadata.input_kind == "opaque"


def test_full_width_numbers_become_plain_and_text_stays_as_it_is(prepare):
    number, text = "\uff11\uff12\uff0e\uff15", "\uff21\uff11"
    found = prepare(FLAT | {"train.csv": f"x,code,y\n{number},{text},1\n3,B,2\n4,C,3\n"})
    row = kit.read_csv(found.public / "train/input/data.csv")["train-0"]
    assert (row["x"], row["code"]) == ("12.5", text)
