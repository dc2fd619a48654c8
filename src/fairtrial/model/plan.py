"""What goes into a run. A plan is plain data, and is stored whole."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from fairtrial.model.parts import Part

FORMAT = 1

Network = Literal["public", "packages", "none", "host"]


class Copy(Struct, frozen=True, omit_defaults=True):
    """A file or folder on the host, copied to `target` in the workspace."""

    source: str
    target: str = "."
    without: tuple[str, ...] = ()
    """What to leave out: a name at any depth, or a path from `source` that starts with `/`."""
    verbatim: bool = False
    """Copy the plan's hidden material too, where the task's author put it there for the agent."""


class Repository(Struct, frozen=True, omit_defaults=True):
    """A clone at `path` that holds `commit~ancestor` and its ancestors only."""

    path: str
    url: str
    commit: str = "HEAD"
    ancestor: int = 0
    sparse: tuple[str, ...] = ()
    mirror: str | None = None
    """A local copy to read in place of `url`."""


class Recipe(Struct, frozen=True, omit_defaults=True):
    """How to make a starting folder. Later copies overwrite earlier ones."""

    copies: tuple[Copy, ...] = ()
    repositories: tuple[Repository, ...] = ()
    baseline: bool = False
    """Commit the files to a git repository at the root, so that `git diff` works there."""
    setup: tuple[Part, ...] = ()
    """Trusted hooks that run once in a run. Every trial with this recipe starts from the result."""
    teardown: tuple[Part, ...] = ()
    """Trusted hooks that run when the trials are over, on the result of `setup`."""


class Mount(Struct, frozen=True, omit_defaults=True):
    """A host path shown in a sandbox, at `target` or else at its own path.

    Unlike `reads`, a mount is shown even if it lies in hidden material or in the store.
    """

    source: str
    target: str | None = None
    writable: bool = False

    @property
    def place(self) -> str:
        return self.target or self.source


class Machine(Struct, frozen=True, omit_defaults=True):
    """An image as a trial's whole machine: all of it is writable, and none of it is the host's.

    The workspace is the image's working folder. Writable mounts are copied in.
    """

    changes: Literal["save", "restore", "artifacts"]
    """Start from the trial's changes and add to them, only start from them, or from a part."""
    workdir: str | None = None
    artifacts: tuple[str, ...] = ()
    """That part. These paths are saved whether or not they changed."""
    folders: tuple[str, ...] = ()
    """They are made, and anyone may write in them."""
    outputs: tuple[str, ...] = ()
    """Folders that start empty. Afterwards each is found, by its last name, in `Paths.control`."""
    protected: tuple[str, ...] = ()
    """Globs of what stays as in the image. `put-back` in `Paths.control` lists the changes lost."""


class Image(Struct, frozen=True, omit_defaults=True):
    """A container image that takes the place of the host's system and tools."""

    name: str
    context: str | None = None
    """A folder with a Dockerfile to build, or else with files to add to `name`."""
    user: str | None = None
    """For a `machine`. Elsewhere programs run as the user of this host."""
    machine: Machine | None = None
    build_timeout: float = 600.0


class Limits(Struct, frozen=True, omit_defaults=True):
    """What one sealed command may use. `None` leaves the default."""

    memory_mb: int | None = None
    processes: int | None = None
    disk_mb: int | None = None
    cpus: float | None = None
    """Only containers enforce this one."""

    def __or__(self, other: Limits) -> Limits:
        return Limits(
            other.memory_mb or self.memory_mb,
            other.processes or self.processes,
            other.disk_mb or self.disk_mb,
            other.cpus or self.cpus,
        )


class Access(Struct, frozen=True, omit_defaults=True):
    """What a sealed command may reach, beyond its workspace, the system and the tools on PATH."""

    reads: tuple[str, ...] = ()
    """Host paths shown read-only at their own place. Hidden material inside them stays hidden."""
    mounts: tuple[Mount, ...] = ()
    hidden: tuple[str, ...] = ()
    """Paths to hide besides those of the plan."""
    pass_env: tuple[str, ...] = ()
    env: dict[str, str] = {}
    path: tuple[str, ...] = ()
    """Folders that go first on PATH. Unlike the host's, they bring nothing into view."""
    workdir: str | None = None
    """In a task's access: where the workspace appears, if the sandbox has mounts."""
    gpu: bool = False
    image: Image | None = None
    limits: Limits = Limits()

    def __or__(self, other: Access) -> Access:
        return Access(
            self.reads + other.reads,
            self.mounts + other.mounts,
            self.hidden + other.hidden,
            self.pass_env + other.pass_env,
            self.env | other.env,
            other.path + self.path,
            other.workdir or self.workdir,
            self.gpu or other.gpu,
            other.image or self.image,
            self.limits | other.limits,
        )


class Message(Struct, frozen=True):
    role: Literal["system", "user", "assistant", "tool"]
    text: str


class Prompt(Struct, frozen=True, omit_defaults=True):
    """What an agent is asked. Chat APIs get `messages` if there are any; the rest get `text`."""

    text: str
    messages: tuple[Message, ...] = ()
    files: tuple[str, ...] = ()
    """Host paths of input files, which the agent may read at the same paths."""


class Task(Struct, frozen=True, omit_defaults=True):
    """A prompt, a starting folder and the means to grade the outcome."""

    id: str
    prompt: Prompt
    recipe: Recipe = Recipe()
    graders: tuple[Part, ...] = ()
    threshold: float = 1.0
    """The weighted mean of the checks that a trial needs to pass."""
    timeout: float | None = None
    """Seconds for the agent, unless the run's options set them."""
    access: Access = Access()
    """What any agent gets for this task."""
    before: tuple[Part, ...] = ()
    """Hooks before each trial. Trusted, unless the trial starts from another agent's work."""
    after: tuple[Part, ...] = ()
    """Hooks after grading. Sealed, as they run on the agent's files. A failure only flags."""
    protect: tuple[str, ...] | None = None
    """Globs that are put back before the agent's code runs for grading. `None`: test runners."""
    network: Network | None = None
    """A stricter policy than the run's for the agent, where the task asks for one."""
    data: dict[str, Any] = {}
    """The door's own facts about the task. Agents never see them."""


class Entrant(Struct, frozen=True, omit_defaults=True):
    """An agent, under the name that it has in the results."""

    name: str
    agent: Part


class Trial(Struct, frozen=True, omit_defaults=True):
    """One attempt of one agent at one task, with all that is needed to run it."""

    id: str
    """Unique in its run, and safe as a folder name; see `trial_id`."""
    task: Task
    entrant: Entrant
    attempt: int = 1
    after: tuple[str, ...] = ()
    """Ids of trials that must end first."""
    inherits: bool = False
    """Start from what the `after` trials left."""
    despite_errors: bool = False
    """Run even if an `after` trial ended in `error`. Otherwise this one is an `error` too."""


class Budget(Struct, frozen=True, omit_defaults=True):
    usd: float | None = None
    tokens: int | None = None


class Options(Struct, frozen=True, omit_defaults=True):
    """The settings that every command that runs trials takes."""

    workers: int = 2
    repeat: int = 1
    timeout: float | None = None
    """Seconds for each agent, in place of the task's own. 0 means no limit."""
    retries: int = 2
    budget: Budget = Budget()
    trial_budget: Budget = Budget()
    prices: str | None = None
    """A file of prices that override the built-in table."""
    network: Network = "public"
    allow_hosts: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    sandbox: str = "auto"
    limits: Limits = Limits()
    scheduler: str | None = None
    fill_cluster: bool = False
    """Run as many trials at once as the scheduler's workers have threads, and not `workers`."""


class Plan(Struct, frozen=True, omit_defaults=True):
    """A run before it starts."""

    door: str
    title: str
    trials: tuple[Trial, ...]
    options: Options = Options()
    project: str | None = None
    """The user's project folder. Of it, sandboxes show only what `Access` names."""
    hidden: tuple[str, ...] = ()
    """Answers and graders. No agent sees them, whatever its `Access` says."""
    private: tuple[str, ...] = ()
    """Paths that graders do not see either, such as sibling workspaces and earlier results."""
    env_files: tuple[str, ...] = ()
    """`.env` files, the first of which wins. They are private too."""
    env_files_win: bool = False
    """Whether `env_files` override variables that are already set."""
    data: dict[str, Any] = {}
    """The door's own facts about the run."""
