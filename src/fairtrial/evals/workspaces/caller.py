"""The Python end of bridge.py. It runs as a script under the user's own Python."""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import sys
import traceback
from typing import Any


def find_function(file: str, names: list[str]) -> Any:
    sys.dont_write_bytecode = True
    sys.path[0] = os.path.dirname(file)
    spec: Any = importlib.util.spec_from_file_location("extension", file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for name in names:
        if callable(getattr(module, name, None)):
            return getattr(module, name)
    raise LookupError(f"it has no function called {' or '.join(names)}")


def call(function: Any, arguments: list[Any]) -> Any:
    """As in JavaScript, a function may leave out the arguments that it does not need."""
    kinds = [each.kind for each in inspect.signature(function).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        arguments = arguments[: sum(kind < inspect.Parameter.VAR_POSITIONAL for kind in kinds)]
    result = function(*arguments)
    if inspect.iscoroutine(result):
        import asyncio

        return asyncio.run(result)
    return result


def answer(request: dict[str, Any]) -> str:
    before = dict(os.environ)
    function = find_function(request["file"], request["names"])
    results = [call(function, arguments) for arguments in request["calls"]]
    if request["fields"]:
        mappings = (result if isinstance(result, dict) else {} for result in results)
        results = [{field: each.get(field) for field in request["fields"]} for each in mappings]
    variables = [name for name, value in os.environ.items() if before.get(name) != value]
    return json.dumps({"results": results, "variables": variables}, default=str)


def main() -> None:
    with open(sys.argv.pop(), encoding="utf-8") as file:
        request = json.load(file)
    try:
        reply = answer(request)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == request["file"]]
        place = f" ({os.path.basename(request['file'])}:{lines[-1]})" if lines else ""
        reply = json.dumps({"error": f"{type(error).__name__}: {error}{place}"})
    with open(request["reply"], "w", encoding="utf-8") as file:
        file.write(reply)


if __name__ == "__main__":
    main()
