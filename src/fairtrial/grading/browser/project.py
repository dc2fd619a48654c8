"""Working out, from an app's files, what the task does not say about starting it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from msgspec.structs import replace

from fairtrial.grading.browser.app import App, Line
from fairtrial.grading.browser.manifests import (
    LOCKS,
    NODE_ENTRIES,
    PYTHON_ENTRIES,
    Manifests,
    parent,
)

_MOST_INSTALLS = 8
_SCRIPT = r"(npm|pnpm|yarn|bun(?= run)) (?:run )?([\w:-]+)"
_BACK_END = r"(?i)(.*/)?(back-?end|server|api)"
_FRONT_END = r"(?i)(.*/)?(front-?end|client|web|webapp|ui|app)"
_BUNDLER = r"\b(vite|next|nuxt|nuxi|astro|react-scripts|webpack|parcel|ng serve|vue-cli-service)\b"
_VITE = r"vite( [^&|;]*)?"
_NEEDS_A_BUILD = r"\b(next start|preview)\b|\b(dist|build|\.output)/"
_SERVES = r"(?i)flask|fastapi|http\.server|aiohttp|bottle|tornado|starlette|uvicorn|wsgi|gradio"
_LOADERS = {
    "FastAPI": ("python3 -m uvicorn {}", 8000),
    "Flask": ("python3 -m flask --app {} run", 5000),
}
# Without an address, Streamlit asks a public service for this machine's.
_STREAMLIT = (
    "--server.headless true --browser.gatherUsageStats false --server.address 127.0.0.1 "
    '--server.port "${PORT:-8501}"'
)


class Server(NamedTuple):
    """A way to serve one folder."""

    folder: str
    command: str
    port: int
    kind: str = "server"
    """Or `bundler` or `static`, which may need a back end."""
    build: str | None = None


class Project(Manifests):
    def complete(self, app: App, advice: App) -> App:
        """What the task states comes first, then what the README advises, then what is usual."""
        servers = [server for folder in self.folders if (server := self._server(folder))]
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
        script = re.fullmatch(_SCRIPT, line.command)
        if script and re.fullmatch(_VITE, self.scripts(line.cwd).get(script[2], "")):
            command = f"{line.command} --" if script[1] == "npm" else line.command
            return replace(line, command=f'{command} --host 127.0.0.1 --port "$PORT"')
        return line

    def _can_run(self, line: Line) -> bool:
        """Whether the script or manifest that a start command names is there."""
        if script := re.fullmatch(rf"{_SCRIPT}(?: --.*)?", line.command):
            by_default = script[2] == "start" and self.has(line.cwd, "server.js")
            return script[2] in self.scripts(line.cwd) or (
                by_default and self.has(line.cwd, "package.json")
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
        entries = (*PYTHON_ENTRIES, *NODE_ENTRIES, "index.js", "app.js", "src/index.js")
        source = "".join(self.text(server.folder, name) for name in entries)
        folder = re.escape(os.path.basename(pages.folder))
        return bool(re.search(rf"index\.html|[\"'/]{folder}[\"'/]", source))

    def _is_apart(self, server: Server, start: Line, servers: list[Server]) -> bool:
        """Whether it is a back end that the start command leaves out."""
        front = next((each for each in servers if each.folder == start.cwd), None)
        if not front or front.kind == "server" or server.kind != "server":
            return False
        scripts = self.scripts(start.cwd)
        started = " ".join([start.command, scripts.get("dev", ""), scripts.get("start", "")])
        together = rf"concurrently|run-p|npm-run-all|&|\.sh\b|\b{re.escape(server.folder)}/"
        return bool(re.fullmatch(_BACK_END, server.folder)) and not re.search(together, started)

    def _server(self, folder: str) -> Server | None:
        page = Server(folder, 'python3 -m http.server "$PORT" --bind 127.0.0.1', 8000, "static")
        static = page if self.has(folder, "index.html") else None
        return self._node(folder) or self._python(folder) or static

    def _node(self, folder: str) -> Server | None:
        scripts = self.scripts(folder)
        needs_build = bool(re.search(_NEEDS_A_BUILD, scripts.get("start", "")))
        order = ("dev", "start", "serve") if needs_build else ("start", "dev", "serve")
        if not (name := next((name for name in order if name in scripts), None)):
            entry = next((name for name in NODE_ENTRIES if self.has(folder, name)), None)
            return Server(folder, f"node {entry}", 3000) if entry else None
        if re.fullmatch(_VITE, scripts[name]):
            return Server(folder, f"npm run {name}", 5173, "bundler")
        kind = "bundler" if re.search(_BUNDLER, scripts[name]) else "server"
        build = "npm run build" if name == "start" and "build" in scripts else None
        return Server(folder, f"npm run {name}", 3000, kind, build)

    def _python(self, folder: str) -> Server | None:
        if self.has(folder, "manage.py"):
            command = 'python3 manage.py runserver --noreload "127.0.0.1:${PORT:-8000}"'
            return Server(folder, command, 8000, build="python3 manage.py migrate --noinput")
        entries = (name for name in PYTHON_ENTRIES if self.has(folder, name))
        return next(filter(None, (self._python_entry(folder, name) for name in entries)), None)

    def _python_entry(self, folder: str, name: str) -> Server | None:
        source = self.text(folder, name)
        if re.search(r"(?m)^import streamlit\b", source):
            return Server(folder, f"python3 -m streamlit run {name} {_STREAMLIT}", 8501)
        module, command = name.removesuffix(".py"), f"python3 {name}"
        package = os.path.basename(folder)
        if package.isidentifier() and re.search(rf"(?m)^(from|import) (\.|{package}\.)", source):
            folder, module = parent(folder), f"{package}.{module}"
            command = f"python3 -m {module}"
        made = re.search(r"(?m)^(\w+)(?: *: *\w+)? *= *(?:\w+\.)?(FastAPI|Flask)\(", source)
        if made and not re.search(rf"\b(uvicorn|socketio|{made[1]})\.run\(|\bserve\(", source):
            template, port = _LOADERS[made[2]]
            command = template.format(f"{module}:{made[1]}")
            return Server(folder, f'{command} --port "${{PORT:-{port}}}"', port)
        if name == "server.py" or re.search(_SERVES, source):
            return Server(folder, command, 5000)
        return None

    def _installs(self) -> list[Line]:
        lines = (Line(c, at, source="detected") for at in self.folders for c in self._install(at))
        return list(lines)[:_MOST_INSTALLS]

    def _install(self, folder: str) -> Iterator[str]:
        package = self.package(folder)
        needs = package.get("dependencies") or package.get("devDependencies")
        is_member = any(self._has_members(str(above)) for above in PurePath(folder).parents)
        if not is_member and (needs or self._has_members(folder)):
            other = next((tool for lock, tool in LOCKS.items() if self.has(folder, lock)), None)
            # npm would take apart what another tool has installed.
            first = f"test -d node_modules || {other} install || " if other else ""
            yield f"{first}npm install --prefer-offline"
        if self.has(folder, "requirements.txt"):
            yield "python3 -m pip install -r requirements.txt"
        elif libraries := self.python_needs(folder):
            # Many apps are no package that can be built, and only list what they import.
            install = "python3 -m pip install"
            yield f"test -d .venv || {install} . || {install} -- {shlex.join(libraries)}"

    def _has_members(self, folder: str) -> bool:
        return self.has(folder, "pnpm-workspace.yaml") or bool(
            self.package(folder).get("workspaces")
        )
