"""What the search tries: a fixed portfolio first, then small changes to what did well."""

from __future__ import annotations

from typing import Any

import numpy as np

from .encoders.blocks import Array
from .features import Matrices
from .models import Settings, Task
from .views import VIEWS

_FOCUS = [0, 0.25, 0.5, 1, 1.5]
LADDERS: dict[str, dict[str, list[Any]]] = {
    "linear": {"penalty": [0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 1000], "focus": _FOCUS},
    "kernel": {
        "gamma": [0.01, 0.03, 0.06, 0.12, 0.25, 0.5, 1, 2, 4, 8],
        "ridge": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10],
        "focus": _FOCUS,
    },
    "boosting": {
        "rate": [0.025, 0.05, 0.1, 0.2],
        "length": [3, 6, 10, 16, 30, 60],  # rate times rounds
        "leaves": [3, 5, 8, 16, 32, 64, 128],
        "leaf_rows": [3, 10, 20, 50, 120],
        "columns": [0.05, 0.15, 0.3, 0.6, 1.0],
        "l2": [0.1, 1.0, 5.0, 25.0],
    },
    "forest": {"breadth": [0.4, 0.5, 0.65, 0.8, 1.0], "leaf_rows": [1, 2, 4, 10]},
    "network": {
        "width": [32, 64, 128, 256],
        "layers": [1, 2, 3],
        "decay": [0.001, 0.01, 0.1, 0.3, 1, 3],
        "epochs": [8, 15, 30, 60, 120, 250],
        "step": [0.0003, 0.001, 0.003, 0.01],
        "focus": _FOCUS,
    },
}


class Space:
    """The settings that make sense for one data set."""

    def __init__(self, features: Matrices, labels: Array, task: Task) -> None:
        self.rows, self.task = len(labels), task
        self.widths = dict(zip(features._fields, (part.shape[1] for part in features), strict=True))
        self.choices: dict[str, list[Any]] = {"view": sorted(set(map(self._view, VIEWS)))}
        if not task.classes and labels.min() > 0:
            self.choices["log_target"] = [False, True]

    def portfolio(self) -> list[Settings]:
        """Quick and varied models come first, so that a short search has something to combine."""
        small = self.rows < 3000
        boosting: Settings = {
            "rate": 0.1,
            "length": 16,
            "leaves": 8 if small else 16,
            "leaf_rows": 20,
        }
        boosting |= {"columns": 0.3, "l2": 1.0}
        network: Settings = {"width": 64, "layers": 2, "decay": 0.1, "step": 0.003, "focus": 0.25}
        network["epochs"] = 120 if self.rows < 1000 else 30 if small else 15
        if len(self.task.classes) > 4:  # boosting grows a tree for each class
            boosting |= {"rate": 0.2, "length": 10}
        # The Laplacian kernel suits tables, but its distances are slow over many columns.
        is_narrow = self.rows**2 * (self.widths["basic"] + self.widths["derived"]) < 1e9
        laplacian = {"shape": "laplacian", "gamma": 0.25, "ridge": 0.03}
        longer = {"length": 30, "leaves": 5 if small else 32, "leaf_rows": 10, "l2": 5.0}
        focus = 1 if self.widths["basic"] > self.rows else 0.25
        entries: list[tuple[str, str, Settings]] = [
            ("linear", "all", {"penalty": 3}),
            ("kernel", "dense", {"gamma": 0.25, "ridge": 0.1, "focus": 0.5}),
            *[("kernel", "dense", laplacian)] * is_narrow,
            ("boosting", "basic", boosting),
            ("kernel", "basic", {"gamma": 0.5, "ridge": 0.1}),
            ("boosting", "all", boosting | {"columns": 0.15}),
            ("linear", "basic", {"penalty": 10, "focus": focus}),
            ("network", "basic", network),
            ("forest", "all", {"breadth": 0.65, "leaf_rows": 2}),
            ("kernel", "derived", {"gamma": 0.25, "ridge": 0.03}),
            ("kernel", "all", {"gamma": 0.12, "ridge": 0.3, "focus": 0.25}),
            ("linear", "all", {"penalty": 30}),
            ("network", "dense", network | {"decay": 1}),
            ("boosting", "basic", boosting | longer),
        ]
        return [self._complete(*entry) for entry in entries]

    def near(self, settings: Settings, random: np.random.Generator) -> Settings:
        """The same model with one to three of its settings moved by a step."""
        ladders = LADDERS[settings["family"]] | self.choices
        if "loss" in settings:
            ladders["loss"] = ["squared_error", "absolute_error"]
        changed = dict(settings)
        for name in map(str, random.permutation(list(ladders))[: random.integers(1, 4)]):
            ladder = ladders[name]
            if name == "view":
                place = random.integers(len(ladder))
            else:
                place = ladder.index(settings.get(name, ladder[0])) + random.choice([-1, 1])
            changed[name] = ladder[int(np.clip(place, 0, len(ladder) - 1))]
        return changed

    def _complete(self, family: str, view: str, settings: Settings) -> Settings:
        defaults = {name: ladder[0] for name, ladder in (self.choices | LADDERS[family]).items()}
        if family == "boosting" and not self.task.classes:
            defaults["loss"] = "squared_error"
        if family == "kernel":  # 0 stands for the exact kernel, whose cost is cubic in the rows
            defaults |= {"shape": "rbf", "landmarks": 0 if self.rows <= 8000 else 800}
        return {"family": family} | defaults | {"view": self._view(view)} | settings

    def _view(self, view: str) -> str:
        """One name for views that hold the same features."""
        if view == "all" and not self.widths["sparse"]:
            view = "dense"
        return "basic" if view != "all" and not self.widths["derived"] else view
