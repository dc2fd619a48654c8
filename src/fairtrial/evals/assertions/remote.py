"""Assertions that ask a service of the suite's choosing: a webhook, or an embedding model."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from fairtrial.evals.assertions.attempt import Attempt
from fairtrial.evals.assertions.context import Context
from fairtrial.evals.assertions.entries import COMMON_KEYS
from fairtrial.evals.assertions.inline import ANY_SCORE, call
from fairtrial.evals.assertions.replies import from_value
from fairtrial.formats import Map
from fairtrial.gateway import chat
from fairtrial.grading.verdict import Aspect, Scorer, Verdict, reaches
from fairtrial.model import HarnessError, Model, Problem

_WEBHOOK_SECONDS = 120
_LARGEST_REPLY = 1 << 24
_CAUSED_BY_THE_WORK = (400, 413, 422, 500)
_KEY = "FAIRTRIAL_EMBEDDING_KEY"


class Webhook(Scorer, frozen=True):
    url: str
    pass_mark: float
    config: dict[str, Any]

    def score(self, submission: Attempt) -> Verdict:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import Request, urlopen

        body = json.dumps(call(submission, self.config)).encode()
        request = Request(self.url, body, {"Content-Type": "application/json"})
        name = f"the webhook at {urlsplit(self.url).hostname}"
        try:
            with urlopen(request, timeout=_WEBHOOK_SECONDS) as response:
                return from_value(json.loads(response.read(_LARGEST_REPLY)), self.pass_mark)
        except HTTPError as error:
            error.close()
            if error.code in _CAUSED_BY_THE_WORK:
                return Verdict.crash(f"The answer got status {error.code} from {name}")
            raise HarnessError(f"{name} replied with status {error.code}") from None
        except (OSError, HTTPException, ValueError) as error:
            raise HarnessError(f"{name} gave no usable reply: {error}") from None


class Similar(Scorer, frozen=True):
    value: str
    model: Model
    pass_mark: float
    key: str = ""
    """A key that the suite spells out. One that is in a variable is named by `model.key_env`."""

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return chat.problems(self.model, self._environ(environ))

    def score(self, submission: Attempt) -> Verdict:
        work = submission.work
        if not submission.answer.strip():
            return Verdict.crash("The answer is empty")
        try:
            texts = [self.value, submission.answer]
            one, other = chat.embed(work.ticket, self.model, texts, self._environ(work.environ))
        except chat.Refused as error:
            return Verdict.crash(f"The answer could not be embedded: {error}")
        lengths = math.hypot(*one) * math.hypot(*other)
        cosine = sum(a * b for a, b in zip(one, other, strict=False)) / lengths if lengths else 0
        score = min(max((cosine + 1) / 2, 0.0), 1.0)
        passed = reaches(score, self.pass_mark)
        text = f"The similarity is at least {self.pass_mark:g}"
        return Verdict(score, passed, (Aspect(text, passed, f"{score:.3f}"),)).binding()

    def _environ(self, environ: Mapping[str, str]) -> Mapping[str, str]:
        return {**environ, _KEY: self.key or "none"}


def webhook(entry: Map, context: Context) -> Scorer | None:
    found = context.problems
    context.keys(entry, (*COMMON_KEYS, "value", "threshold", "config"))
    url = found.text(entry, "value") if found.require(entry, "value") else None
    if url is None:
        return None
    if not url.lower().startswith(("http://", "https://")):
        found.wrong(entry, "value", "a URL that starts with http:// or https://")
    pass_mark = found.number(entry, "threshold", ANY_SCORE, least=0, most=1)
    return Webhook(url, pass_mark, found.mapping(entry, "config"))


def similar(entry: Map, context: Context) -> Scorer | None:
    found = context.problems
    context.keys(entry, (*COMMON_KEYS, "value", "threshold", "config"))
    config = found.mapping(entry, "config")
    service = found.mapping(config, "embedding_provider") or config
    url = found.text(service, "base_url") or found.text(service, "endpoint")
    name, key = found.text(service, "model"), found.text(service, "api_key", "")
    if url is None or name is None:
        fix = "Give it 'config: {embedding_provider: {base_url: ..., model: ..., api_key: ...}}'."
        found.error("'similar' has no embedding model", entry, "config", fix)
    if not found.require(entry, "value") or url is None or name is None:
        return None
    # The plan is stored, so it names the variable that holds the key.
    variable = next((each for each, value in context.environ.items() if key and value == key), None)
    model = Model("openai", name, url, variable or _KEY)
    pass_mark = found.number(entry, "threshold", 0.75, least=0, most=1)
    return Similar(found.text(entry, "value", ""), model, pass_mark, "" if variable else key)
