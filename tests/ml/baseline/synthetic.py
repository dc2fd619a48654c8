"""Made-up tasks with a known signal. Each gives a table of inputs, or images, and the labels."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

COMPLEMENT = str.maketrans("ACGT", "TGCA")
ACIDS = "ACDEFGHIKLMNPQRSTVWY"


def word(random, length, letters="ACGT", odds=None):
    return "".join(random.choice(list(letters), length, p=odds))


def planted(random, text, motif):
    at = random.integers(len(text) - len(motif) + 1)
    return text[:at] + motif + text[at + len(motif) :]


def binding_site(random, guide):
    """The guide's complement, with wobbles, mismatches and a bulge. Its seed is the best kept."""
    kept = np.full(len(guide), random.uniform(0.2, 0.8))
    kept[1:8], kept[8:11] = random.choice([0.97, 0.75]), 0.2
    site = []
    for base, chance in zip(guide, kept, strict=True):
        wobble = base in "GT" and random.random() < 0.08
        partner = {"G": "T", "T": "G"}[base] if wobble else base.translate(COMPLEMENT)
        site.append(partner if random.random() < chance else word(random, 1))
    site.insert(10, word(random, random.integers(4)))
    return "".join(site)[::-1]


def pairs(rows, random):
    """Does a short RNA bind a target? Neither sequence says anything by itself."""
    guides = [word(random, random.integers(20, 24)) for _ in range(max(rows // 20, 50))]
    labels, table = random.integers(2, size=rows), []
    for label in labels:
        guide, other = (guides[n] for n in random.choice(len(guides), 2, replace=False))
        site = binding_site(random, guide if label else other)
        table.append((planted(random, word(random, 50), site), guide.replace("T", "U")))
    return pd.DataFrame(table, columns=["target", "guide"]), labels


def motifs(rows, random):
    """DNA of uneven length, with a motif anywhere in the positive rows."""
    labels = random.integers(2, size=rows)
    cells = [word(random, random.integers(40, 200)) for _ in labels]
    cells = [planted(random, c, "TGACGTCA") if y else c for c, y in zip(cells, labels, strict=True)]
    return pd.DataFrame({"dna": cells}), labels


def proteins(rows, random):
    """Three classes: a hydrophobic start, a signal at the end, or neither."""
    labels = random.integers(3, size=rows)
    cells = [word(random, random.integers(40, 150), ACIDS) for _ in labels]
    marked = [
        [cell, "M" + word(random, 12, "AVILF") + cell, cell + "KDEL"][label]
        for cell, label in zip(cells, labels, strict=True)
    ]
    return pd.DataFrame({"protein": marked}), labels


def reviews(rows, random):
    filler = [word(random, 5, "abcdefghilmnoprstu") for _ in range(400)]
    moods = [
        ["awful", "dull", "broken", "poor", "late"],
        ["great", "fine", "sturdy", "lovely", "quick"],
    ]
    labels = random.integers(2, size=rows)
    words = [[*random.choice(filler, 12), *random.choice(moods[y], 2)] for y in labels]
    return pd.DataFrame({"review": [" ".join(random.permutation(w)) for w in words]}), labels


def mixed(rows, random):
    """Regression on numbers, categories and a date, with gaps. The noise has an MAE of 0.4."""
    x, size = random.normal(size=rows), random.lognormal(0, 1.5, rows)
    colour, shop = random.integers(3, size=rows), random.integers(60, size=rows)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=rows), "D")
    labels = (
        2 * np.sin(2 * x) + np.log(size) * (colour - 1) + shop % 2 * 2 + (day.day_of_week > 4) * 2
    )
    table = pd.DataFrame(
        {
            "x": x.round(3),
            "size": size.round(3),
            "colour": np.array(["red", "green", "blue"])[colour],
            "shop": [f"shop-{n}" for n in shop],
            "day": day.strftime("%Y-%m-%d"),
            "noise": np.where(random.random(rows) < 0.3, "?", random.normal(size=rows).round(2)),
            "empty": None,
        }
    )
    for name in ("x", "colour"):
        table[name] = table[name].mask(random.random(rows) < 0.03)
    return table, np.asarray(labels + random.normal(0, 0.5, rows))


def rare(rows, random):
    """About one row in twenty-five is positive."""
    x = random.normal(size=(rows, 10))
    labels = x[:, 0] * x[:, 1] + x[:, 2] + random.normal(0, 0.4, rows) > 2.6
    return pd.DataFrame(x.round(3)).add_prefix("x"), labels.astype(int)


def shapes(rows, random):
    """Discs, squares and crosses of any colour, anywhere in colour images of uneven size."""
    labels, images = random.integers(3, size=rows), []
    for label in labels:
        side = random.integers(28, 40)
        image = Image.fromarray(random.integers(90, size=(side, side, 3), dtype=np.uint8))
        size = random.integers(10, 18)
        x, y = random.integers(side - size, size=2)
        pen, colour = ImageDraw.Draw(image), tuple(random.integers(100, 256, 3))
        if label == 2:
            pen.line((x, y, x + size, y + size), colour, 3)
            pen.line((x + size, y, x, y + size), colour, 3)
        else:
            (pen.ellipse, pen.rectangle)[label]((x, y, x + size, y + size), colour)
        images.append(image)
    return images, labels


def write_split(folder, inputs, labels):
    ids = [f"{folder.name}-{n}" for n in range(len(labels))]
    (folder / "input").mkdir(parents=True)
    pd.DataFrame({"id": ids, "numeric_label": labels}).to_csv(folder / "labels.csv", index=False)
    if isinstance(inputs, pd.DataFrame):
        inputs.set_axis(ids).to_csv(folder / "input/data.csv", index_label="id")
    else:
        (folder / "input/images").mkdir()
        for name, image in zip(ids, inputs, strict=True):
            image.save(folder / f"input/images/{name}.png")


def write_dataset(folder, task, train, test, seed=0):
    inputs, labels = task(train + test, np.random.default_rng(seed))
    write_split(folder / "train", inputs[:train], labels[:train])
    write_split(folder / "test", inputs[train:], labels[train:])
    kind = "classification" if labels.dtype.kind == "i" else "regression"
    (folder / "metadata.json").write_text(f'{{"task_type": "{kind}"}}')
    return folder
