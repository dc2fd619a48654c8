"""Small apps and tasks for the browser judge."""

import json
import textwrap

from tests.support.scripted_model import ScriptedModel

FORM = """\
<title>Notes</title><link rel=icon href=data:,><h1>Notes</h1>
<input aria-label=Note><button onclick="out.textContent = 'Saved it'">Keep</button><p id=out>
"""


def task(fairtrial, apps, features, app=None):
    """A bench task in which each agent copies in the files of its app."""
    agents = {}
    for name, files in apps.items():
        fairtrial.write({f"apps/{name}/{path}": text for path, text in files.items()})
        line = f'cp -R "$FAIRTRIAL_PROJECT/apps/{name}/." .'
        agents[name] = {"command": line, "reads": [f"apps/{name}"]}
    fairtrial.bench(agents)
    if features:
        write_features(fairtrial, features, app)


def write_features(fairtrial, features, app=None):
    listed = [{"id": name, "title": name} | feature for name, feature in features.items()]
    fairtrial.write({"task/features.yaml": json.dumps({"app": app, "features": listed})})


def by_steps(*steps):
    return {"judge": False, **judged(*steps)}


def judged(*steps):
    """A step that is meant to succeed has all the time that a busy machine needs."""
    steps = ({"action": "open", "ms": 0}, *steps)
    return {"steps": [{"timeout": 120_000} | s if isinstance(s, dict) else s for s in steps]}


def sees(text, **more):
    return {"action": "wait_for_text", "text": text, **more}


def server(body):
    """A `server.py` whose page is what `body`, the inside of a function, returns."""
    return (
        "import os\nfrom http.server import *\n"
        f"def page(path):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"
        "class Handler(BaseHTTPRequestHandler):\n"
        "    def do_GET(self):\n"
        "        text = page(self.path)\n"
        "        self.send_response(200)\n"
        "        self.send_header('Content-Type', 'text/html')\n"
        "        self.end_headers()\n"
        "        self.wfile.write(text.encode())\n"
        "port = int(os.environ.get('PORT', 8081))\n"
        "ThreadingHTTPServer(('127.0.0.1', port), Handler).serve_forever()\n"
    )


def run(fairtrial, *flags, **more):
    return fairtrial("bench", "run", "task", "--json", "--retries", "0", *flags, **more)


def checks(trial):
    return {check["name"]: check for check in trial["checks"]}


def stored(fairtrial, done, name, trial=None):
    """A JSON file in a trial's folder."""
    return json.loads((folder_of(fairtrial, done, trial) / name).read_text())


def folder_of(fairtrial, done, trial=None):
    return fairtrial.store / "runs" / done.json["run_id"] / "trials" / (trial or done.trial)["id"]


def verdict(word, reason="So it looks."):
    return json.dumps({"verdict": word, "confidence": 0.9, "reason": reason})


def judge_of(scripts):
    """A scripted judge. Each script answers the requests that hold its key."""
    asked = {key: [] for key in scripts}

    def answer(request):
        key = next(key for key in scripts if key in request.text)
        asked[key].append(request)
        return scripts[key][min(len(asked[key]), len(scripts[key])) - 1]

    model = ScriptedModel(answer)
    model.asked = asked
    return model
