"""Running the real `fairtrial` command as a user would."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
TOOLS = REPOSITORY / ".tools"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
NOBODY = 65534

# Only what it takes to reach the package registries. No key of this machine gets in.
_INHERITED = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"),
    *("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"),
)


class Done:
    def __init__(self, process):
        self.returncode = process.returncode
        self.stdout, self.stderr = process.stdout, process.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def trials(self):
        return self.json["trials"]

    @property
    def trial(self):
        (only,) = self.trials
        return only

    @property
    def by_agent(self):
        return {trial["agent"]: trial for trial in self.trials}


class Fairtrial:
    def __init__(self, folder):
        self.folder = folder
        self.project, self.home = folder / "project", folder / "home"
        self.project.mkdir()
        self.home.mkdir()
        self.store = self.project / ".fairtrial"
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.env |= {"PATH": SYSTEM_PATH, "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.wrapper = []
        self._owner = None
        self._spawned = []

    def __call__(self, *arguments, expect=0, env=None, cwd=None, stdin=""):
        """`expect` is the exit status, or `None` for any."""
        process = subprocess.run(
            self._argv(arguments),
            input=stdin,
            capture_output=True,
            errors="replace",
            env=self.env | (env or {}),
            cwd=cwd or self.project,
        )
        said = (
            f"exit status {process.returncode}\n{process.stdout[-3000:]}\n{process.stderr[-3000:]}"
        )
        assert expect in (None, process.returncode), said
        assert 'fairtrial/cli/__init__.py", line' not in process.stderr, said
        return Done(process)

    def spawn(self, *arguments, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            self._argv(arguments),
            env=self.env | (env or {}),
            errors="replace",
            **{"cwd": self.project, "start_new_session": bool(self.wrapper), **pipes, **options},
        )
        self._spawned.append(process)
        return process

    def write(self, files):
        """Write files in the project. Text is dedented, and a script is made executable."""
        for name, content in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n").encode()
            path.write_bytes(content)
            if content.startswith(b"#!"):
                path.chmod(0o755)

    def bench(self, agents, checks=None, task="task"):
        """Write a bench task. An agent is a shell line or its settings, and so is a check."""
        self.write({f"{task}/PRD.md": "Do the task.\n"})
        for key, agent in agents.items():
            settings = {"command": textwrap.dedent(agent)} if isinstance(agent, str) else agent
            toml = "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
            self.write({f"{task}/{key}-workspace/bench.toml": toml})
        features = [
            {"id": name, "title": name} | ({"check": check} if isinstance(check, str) else check)
            for name, check in (checks or {}).items()
        ]
        if features:
            self.write({f"{task}/features.yaml": json.dumps({"features": features})})

    def put_on_path(self, *folders):
        for folder in folders:
            assert Path(folder).is_dir(), f"{folder} is missing: run `make setup`"
        self.env["PATH"] = os.pathsep.join([*map(str, folders), self.env["PATH"]])

    def files_holding(self, text):
        """The regular files in the project and its store that hold this text."""
        found = []
        for folder, _, names in os.walk(self.project):
            paths = (Path(folder, name) for name in names)
            plain = (path for path in paths if path.is_file() and not path.is_symlink())
            found += [path for path in plain if text.encode() in path.read_bytes()]
        return [str(path.relative_to(self.project)) for path in found]

    def drop_root(self):
        if os.getuid() == 0:
            self._owner = NOBODY
            self.wrapper = as_ordinary_user(self.folder)

    def end_what_was_spawned(self):
        for process in self._spawned:
            with process:
                # A wrapper that changes the user cannot take its child along when it is killed.
                if process.poll() is None and os.getpgid(process.pid) == process.pid:
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()

    def _argv(self, arguments):
        if self._owner:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", self.folder], check=True)
        return [*self.wrapper, sys.executable, "-m", "fairtrial", *map(str, arguments)]


def as_ordinary_user(*folders):
    """The start of a command line that runs as `nobody`, with a way to Python and `folders`."""
    needed = sorted(
        {Path(at).resolve() for at in (sys.base_prefix, sys.prefix, REPOSITORY, *folders)}
    )
    shut = {
        next((up for up in reversed(path.parents) if not up.stat().st_mode & 0o001), None)
        for path in needed
    } - {None}
    argv = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/"]
    for folder in shut:
        argv += ["--tmpfs", str(folder)]
        for path in (path for path in needed if path.is_relative_to(folder)):
            argv += ["--dir", str(path), "--bind", str(path), str(path)]
    return [*argv, "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def wait_until(condition, seconds=60):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def processes_named(marker):
    """The ids of the processes whose command line holds this text."""
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in entry.read_bytes():
                found.append(int(entry.parent.name))
        except OSError:
            continue
    return found
