"""The one HTML document, with its styles and scripts inside it."""

from __future__ import annotations

import secrets
from base64 import b64encode
from importlib.resources import files
from string import Template

from fairtrial.store import to_json

# Only the document's own scripts run, and they cannot turn text into markup.
_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; "
    "img-src data: {server}; connect-src {connect}; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


def document(report: object = None) -> str:
    """With `report`, the page reads that and asks no server for anything."""
    static = {file.name: file for file in (files(__package__) / "static").iterdir()}
    text = {name: static[name].read_text("utf-8") for name in sorted(static)}
    # A module at a data: URL cannot import by relative path, but can by a name in the import map.
    modules = {
        name: data_url("text/javascript", source.replace(' from "./', ' from "').encode())
        for name, source in text.items()
        if name.endswith(".js")
    }
    nonce = secrets.token_urlsafe()
    server = "" if report else "'self'"
    return Template(text["index.html"]).substitute(
        nonce=nonce,
        policy=_POLICY.format(nonce=nonce, server=server, connect=server or "'none'"),
        style="".join(text[f"{name}.css"] for name in ("base", "widgets", "pages")),
        modules=_script_data({"imports": modules}),
        report=_script_data(report),
    )


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _script_data(value: object) -> str:
    """JSON that cannot close its script element, or open a comment in it."""
    return to_json(value).decode().replace("<", "\\u003c")
