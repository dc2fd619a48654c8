"""What a run was asked to do. It is kept as `run/shared/config.json`, under Agentomics' keys."""

from __future__ import annotations

from msgspec import Struct

from fairtrial import __version__
from fairtrial.ml.data.metadata import Overrides
from fairtrial.model import FORMAT

BASELINE = "baseline"

STEPS = {
    "iteration_plan": ("other_instructions",),
    "data_exploration": (
        "data_description",
        "feature_analysis",
        "domain_insights",
        "id_to_sample_info",
    ),
    "data_split": ("splitting_strategy",),
    "data_representation": ("representation",),
    "model_architecture": ("architecture", "hyperparameters"),
    "model_training": ("training_summary", "unresolved_issues"),
    "model_inference": ("inference_summary", "unresolved_issues"),
    "prediction_exploration": ("statistics", "insights"),
}
"""The steps on which the agent leaves notes, and the fields of each."""
EVALUATION = "validation_evaluation"


class Config(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    fairtrial_version: str = __version__
    agent_id: str = ""
    """The run's id."""
    dataset: str = ""
    dataset_dir: str = ""
    dataset_digest: str = ""
    dataset_notes: tuple[str, ...] = ()
    task_type: str | None = None
    val_metric: str | None = None
    overrides: Overrides = Overrides()
    label_to_scalar: dict[str, int] | None = None
    input_structure: tuple[str, ...] = ()

    agent: str | None = None
    agent_command: str | None = None
    model_name: str | None = None
    provider_name: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    reads: tuple[str, ...] = ()
    user_prompt: str = "Build a model that generalises to new data."
    tags: tuple[str, ...] = ()

    iterations: int = 5
    stop_early: bool = True
    """Whether the baseline may end the run when more search does not help."""
    time_limit: float | None = None
    split_allowed_iterations: int | None = None
    split_timeout: float | None = None
    exploration_iterations: int = 1
    max_validation_retries: int = 5
    run_python_tool_timeout: float = 21600
    """Seconds for one run of `train.py` or `inference.py`."""
    agent_timeout: float = 7200
    """Seconds for the agent in one iteration."""

    seed: int = 0
    refit: bool = True
    score_to_beat: bool = True
    all_iterations_test: bool = False
    cpu_only: bool = False
    conda: bool = False
    disable_training_reporting: bool = False
    fork_from_run: str | None = None
    fork_from_iteration: int | None = None
    step_sequence: tuple[str, ...] = (*STEPS, EVALUATION)

    @property
    def metric(self) -> str:
        assert self.val_metric
        return self.val_metric

    @property
    def first_iteration(self) -> int:
        return 0 if self.fork_from_iteration is None else self.fork_from_iteration + 1
