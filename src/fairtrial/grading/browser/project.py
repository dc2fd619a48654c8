"""Working out, from an app's files, what the task does not say about starting it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from fairtrial.grading.browser.app import App, Line
from fairtrial.model import Command
from fairtrial.sandbox.stage import Stage

_PYTHON_ENTRIES = ("server.py", "app.py", "main.py", "run.py", "streamlit_app.py")
_NODE_ENTRIES = ("server.js", "server.mjs", "server.cjs")
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_SIGNS = (
    *("package.json", "requirements.txt", "pyproject.toml", "manage.py", "index.html", "readme*"),
    *(*_PYTHON_ENTRIES, *_NODE_ENTRIES, *_LOCKS),
)
_SKIPPED = ("node_modules", ".?*", "venv", "site-packages", "tests", "test", "coverage", "target")
_DEEPEST, _MOST_FOLDERS, _MOST_INSTALLS, _LARGEST_FILE = 4, 200, 8, 1 << 20

_BACK_END = r"(?i)(.*/)?(back-?end|server|api)"
_FRONT_END = r"(?i)(.*/)?(front-?end|client|web|webapp|ui|app)"
_BUNDLER = r"\b(vite|next|nuxt|nuxi|astro|react-scripts|webpack|parcel|ng serve|vue-cli-service)\b"
_VITE = r"vite( [^&|;]*)?"
_NEEDS_A_BUILD = r"\b(next start|preview)\b|\b(dist|build|\.output)/"
_SERVES = r"(?i)flask|fastapi|http\.server|aiohttp|bottle|tornado|starlette|uvicorn|wsgi|gradio"


class Server(NamedTuple):
    """A way to serve one folder."""

    folder: str
    command: str
    port: int
    kind: str = "server"
    """Or `bundler` or `static`, which may need a back end."""
    build: str | None = None


class Project:
    """A workspace's manifests. The agent wrote them, so any of them may be anything."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        skipped = [word for name in _SKIPPED for word in ("-o", "-name", name)][1:]
        signs = [word for name in _SIGNS for word in ("-o", "-iname", name)][1:]
        argv = ("find", ".", "-maxdepth", str(_DEEPEST), "(", *skipped, ")", "-prune", "-o")
        listed = stage.run(Command((*argv, "-type", "f", "(", *signs, ")", "-print0"), log="files"))
        paths = (line[2:] for line in listed.stdout.split("\0") if line.startswith("./"))
        self.files = sorted(filter(_is_plain, paths), key=lambda path: (path.count("/"), path))
        """The shallowest first."""
        self._known = set(self.files)
        folders = dict.fromkeys(os.path.dirname(path) or "." for path in self.files)
        self._folders = list(folders)[:_MOST_FOLDERS]

    def text(self, folder: str, name: str = "") -> str:
        path = os.path.normpath(os.path.join(folder, name))
        content = self._stage.read(path, _LARGEST_FILE) if _is_plain(path) else None
        return (content or b"").decode("utf-8-sig", errors="replace")

    def complete(self, app: App, advice: App) -> App:
        """What the task states comes first, then what the README advises, then what is usual."""
        servers = [server for folder in self._folders if (server := self._server(folder))]
        start, url, builds = app.start or Line(""), app.url, []
        if not self._can_run(start):
            if advice.start and self._can_run(advice.start):
                start, url = advice.start, url or advice.url
            elif front := self._front(servers, start.cwd):
                start = Line(front.command, front.folder, source="detected")
                url = url or f"http://127.0.0.1:{front.port}"
                builds = [front]
        back_ends = [server for server in servers if self._is_apart(server, start, servers)]
        services = app.services
        if services is None and not (services := advice.services):
            services = tuple(Line(s.command, s.folder, source="detected") for s in back_ends)
            builds += back_ends
        setup = app.setup
        if setup is None:
            built = (Line(s.build, s.folder, source="detected") for s in builds if s.build)
            setup = (*self._installs(), *(advice.setup or ()), *built)
        url = url or "http://127.0.0.1:3000"
        return replace(app, url=url, start=self._on_port(start), setup=setup, services=services)

    def _on_port(self, line: Line) -> Line:
        """Vite ignores PORT."""
        name = re.fullmatch(r"npm (?:run )?([\w:-]+)", line.command)
        if name and re.fullmatch(_VITE, self._scripts(line.cwd).get(name[1], "")):
            return replace(line, command=f'{line.command} -- --host 127.0.0.1 --port "$PORT"')
        return line

    def _can_run(self, line: Line) -> bool:
        """Whether the script or manifest that a start command names is there."""
        if script := re.fullmatch(r"(?:npm|pnpm|yarn) (?:run )?([\w:-]+)(?: --.*)?", line.command):
            by_default = script[1] == "start" and self._has(line.cwd, "server.js")
            return script[1] in self._scripts(line.cwd) or (
                by_default and self._has(line.cwd, "package.json")
            )
        if file := re.match(r"(?:python3?|node|bash|sh) ([\w./][\w./-]*\.\w+)( |$)", line.command):
            return bool(self.text(line.cwd, file[1]))
        return bool(line.command)

    def _front(self, servers: list[Server], preferred: str) -> Server | None:
        """The one that people are meant to open."""

        def rank(server: Server) -> tuple[bool, ...]:
            is_static = server.kind == "static"
            is_served = is_static and any(self._serves(other, server) for other in servers)
            return (
                is_served,
                is_static or server.folder != preferred,
                server.kind != "bundler",
                bool(re.fullmatch(_BACK_END, server.folder)),
                is_static,
                not re.fullmatch(_FRONT_END, server.folder),
            )

        return min(servers, key=rank, default=None)

    def _serves(self, server: Server, pages: Server) -> bool:
        """Whether a server seems to hand out a folder of pages itself."""
        if server.kind == "static":
            return False
        if pages.folder != "." and not re.fullmatch(_FRONT_END, pages.folder):
            return True
        entries = (*_PYTHON_ENTRIES, *_NODE_ENTRIES, "index.js", "app.js", "src/index.js")
        source = "".join(self.text(server.folder, name) for name in entries)
        folder = re.escape(os.path.basename(pages.folder))
        return bool(re.search(rf"index\.html|[\"'/]{folder}[\"'/]", source))

    def _is_apart(self, server: Server, start: Line, servers: list[Server]) -> bool:
        """Whether it is a back end that the start command leaves out."""
        front = next((each for each in servers if each.folder == start.cwd), None)
        if not front or front.kind == "server" or server.kind != "server":
            return False
        scripts = self._scripts(start.cwd)
        started = " ".join([start.command, scripts.get("dev", ""), scripts.get("start", "")])
        together = rf"concurrently|run-p|npm-run-all|&|\.sh\b|\b{re.escape(server.folder)}/"
        return bool(re.fullmatch(_BACK_END, server.folder)) and not re.search(together, started)

    def _server(self, folder: str) -> Server | None:
        page = Server(folder, 'python3 -m http.server "$PORT" --bind 127.0.0.1', 8000, "static")
        static = page if self._has(folder, "index.html") else None
        return self._node(folder) or self._python(folder) or static

    def _node(self, folder: str) -> Server | None:
        scripts = self._scripts(folder)
        needs_build = bool(re.search(_NEEDS_A_BUILD, scripts.get("start", "")))
        order = ("dev", "start", "serve") if needs_build else ("start", "dev", "serve")
        if not (name := next((name for name in order if name in scripts), None)):
            entry = next((name for name in _NODE_ENTRIES if self._has(folder, name)), None)
            return Server(folder, f"node {entry}", 3000) if entry else None
        if re.fullmatch(_VITE, scripts[name]):
            return Server(folder, f"npm run {name}", 5173, "bundler")
        kind = "bundler" if re.search(_BUNDLER, scripts[name]) else "server"
        build = "npm run build" if name == "start" and "build" in scripts else None
        return Server(folder, f"npm run {name}", 3000, kind, build)

    def _python(self, folder: str) -> Server | None:
        if self._has(folder, "manage.py"):
            command = 'python3 manage.py runserver --noreload "127.0.0.1:${PORT:-8000}"'
            return Server(folder, command, 8000, build="python3 manage.py migrate --noinput")
        for name in (name for name in _PYTHON_ENTRIES if self._has(folder, name)):
            source = self.text(folder, name)
            if re.search(r"(?m)^import streamlit\b", source):
                flags = '--server.headless true --server.port "${PORT:-8501}"'
                return Server(folder, f"python3 -m streamlit run {name} {flags}", 8501)
            made = re.search(r"(?m)^(\w+) *= *(?:\w+\.)?(FastAPI|Flask)\(", source)
            if made and not re.search(r"\.run\(|\bserve\(", source):
                app = f"{name.removesuffix('.py')}:{made[1]}"
                if made[2] == "FastAPI":
                    return Server(
                        folder, f'python3 -m uvicorn {app} --port "${{PORT:-8000}}"', 8000
                    )
                command = f'python3 -m flask --app {app} run --port "${{PORT:-5000}}"'
                return Server(folder, command, 5000)
            if name == "server.py" or re.search(_SERVES, source):
                return Server(folder, f"python3 {name}", 5000)
        return None

    def _installs(self) -> list[Line]:
        lines = (Line(c, at, source="detected") for at in self._folders for c in self._install(at))
        return list(lines)[:_MOST_INSTALLS]

    def _install(self, folder: str) -> Iterator[str]:
        manifest = self._manifest(folder)
        is_member = folder != "." and self._manifest(".").get("workspaces")
        if not is_member and any(
            manifest.get(key) for key in ("dependencies", "devDependencies", "workspaces")
        ):
            other = next((tool for lock, tool in _LOCKS.items() if self._has(folder, lock)), None)
            # npm would take apart what another tool has installed.
            first = f"test -d node_modules || {other} install || " if other else ""
            yield f"{first}npm install --prefer-offline"
        if self._has(folder, "requirements.txt"):
            yield "python3 -m pip install -r requirements.txt"
        elif re.search(r"(?m)^dependencies *= *\[\s*[\"']", self.text(folder, "pyproject.toml")):
            yield "test -d .venv || python3 -m pip install ."

    def _has(self, folder: str, name: str) -> bool:
        return os.path.normpath(os.path.join(folder, name)) in self._known

    def _manifest(self, folder: str) -> dict[str, Any]:
        try:
            manifest = json.loads(self.text(folder, "package.json"))
        except (ValueError, RecursionError):
            return {}
        return manifest if isinstance(manifest, dict) else {}

    def _scripts(self, folder: str) -> dict[str, str]:
        scripts = self._manifest(folder).get("scripts")
        items = scripts.items() if isinstance(scripts, dict) else ()
        return {name: line[:2000] for name, line in items if isinstance(line, str)}


def _is_plain(path: str) -> bool:
    return path.isprintable() and not path.startswith("/") and ".." not in path.split("/")
