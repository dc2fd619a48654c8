"""A dataset's `metadata.json`, and the file for `--prices`."""

from fairtrial.ml.data.metadata import TASK_TYPES
from fairtrial.schemas.words import anything, choice, keys, number, table, text

_PREPARED = anything("Filled in by `ml prepare`.")

METADATA = keys(
    "A dataset's metadata.json.",
    task_type=choice("What is predicted. Needed, unless --task-type is given.", *TASK_TYPES),
    label_to_scalar=table("The number of each class.", {"type": "integer"}),
    positive_class=text("Of two classes, the one that counts as 1."),
    negative_class=text("The one that counts as 0."),
    label_column=text("In flat CSV files, the column to predict."),
    id_column=text("In flat CSV files, the column that names each row."),
    group_column=text("Rows that share a value here stay on one side of a split."),
    **dict.fromkeys(("numeric_label_col", "splits", "mergeable"), _PREPARED),
    **dict.fromkeys(("input_structure", "input_kind", "input_columns"), _PREPARED),
)

PRICES = table(
    "Prices by `model` or `provider/model`.",
    keys(
        "Dollars for a million tokens.",
        ("input", "output"),
        input=number("Input that is not cached."),
        output=number("Output, with reasoning."),
        cache_read=number("By default, the same as input."),
        cache_write=number("By default, the same as input."),
    ),
)
