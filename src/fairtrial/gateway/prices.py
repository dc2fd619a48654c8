"""What a model call costs: by the user's file of prices, or else by the genai-prices table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from fairtrial.formats import Findings, Map, did_you_mean, read_json, read_toml, read_yaml
from fairtrial.gateway.providers import canonical
from fairtrial.model import InputError, Problem, Provider, Usage

_READERS = {"json": read_json, "toml": read_toml}
_USUAL_RATE_TOKENS = 100_000
_EXAMPLE = "my-model: {input: 1.25, output: 10}"


class Rate(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def cost(self, usage: Usage) -> float:
        read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
        fresh = max(0, (usage.input_tokens or 0) - read - written)
        counts = (fresh, usage.output_tokens or 0, read, written)
        return sum(count * rate for count, rate in zip(counts, self, strict=True)) / 1e6


class Prices:
    def __init__(self, path: str | None) -> None:
        self._rates = _read_rates(path) if path else {}
        self._last_resort: dict[tuple[str, str], Rate] = {}

    def suggest(self, provider: str, model: str, rate: Rate) -> None:
        """A price from the user's settings for an agent, for a model that has no other."""
        self._last_resort[provider, model] = rate

    def load(self) -> None:
        """Read the table now, which is slow the first time."""
        _listed_cost(Provider("", "chat", ""), (), Usage(), {}, {})

    def cost(
        self,
        provider: Provider,
        models: Sequence[str],
        usage: Usage,
        extras: Mapping[str, int] | None = None,
        context: Mapping[str, str] | None = None,
    ) -> float | None:
        """The price of the first of `models` that has one. `None` if none has.

        `extras` are further billed units and `context` picks a variant, in the table's own terms.
        """
        for model in models:
            for name in (f"{provider.name}/{model}", model):
                if rate := self._rates.get(name.lower()):
                    return rate.cost(usage)
        listed = _listed_cost(provider, models, usage, extras or {}, context or {})
        rates = (self._last_resort.get((provider.name, model)) for model in models)
        rate = next(filter(None, rates), None)
        return rate.cost(usage) if rate and listed is None else listed

    def cost_of_total(self, provider: str, model: str, usage: Usage) -> float | None:
        """The price of many calls' tokens, which must not pass for one long prompt at its rate."""
        calls = usage.requests or (usage.input_tokens or 0) // _USUAL_RATE_TOKENS + 1
        names = (name for name in Usage.__struct_fields__ if name.endswith("_tokens"))
        mean: dict[str, Any] = {name: (getattr(usage, name) or 0) / calls for name in names}
        cost = self.cost(Provider(canonical(provider), "chat", ""), [model], Usage(**mean))
        return None if cost is None else cost * calls

    def problems(self, models: Iterable[tuple[str, str]]) -> list[Problem]:
        """The models, by provider and name, whose calls a dollar budget could not count."""
        return [
            no_price(provider, model)
            for provider, model in dict.fromkeys(models)
            if self.cost_of_total(provider, model, Usage()) is None
        ]


def no_price(provider: str, model: str) -> Problem:
    fix = f'Set the budget in tokens, or give --prices a file like "{_EXAMPLE}" ($ per million).'
    return Problem(f"a budget in dollars needs the price of {provider}/{model}", fix=fix)


def _listed_cost(
    provider: Provider,
    models: Sequence[str],
    usage: Usage,
    extras: Mapping[str, int],
    context: Mapping[str, str],
) -> float | None:
    import genai_prices

    # The table refuses a part that is larger than its whole, which some servers report.
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    units = {
        "input_tokens": max(usage.input_tokens or 0, cached),
        "output_tokens": max(usage.output_tokens or 0, usage.reasoning_tokens or 0),
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "output_reasoning_tokens": usage.reasoning_tokens,
        **extras,
    }
    counted = genai_prices.Usage(**{unit: count or 0 for unit, count in units.items()})
    table = genai_prices.data_snapshot.get_snapshot()
    for model in models:
        # The address says who sends the bill. The name stands in for a relay that is not listed.
        for name, url in ((None, provider.base_url), (provider.name, None)):
            with suppress(LookupError, ValueError):
                return float(table.calc(counted, model, name, url, None, context).total_price)
    return None


def _read_rates(path: str) -> dict[str, Rate]:
    table = _READERS.get(path.rpartition(".")[2].lower(), read_yaml)(path)
    if not isinstance(table, Map):
        fix = f"Write a line for each model, like: {_EXAMPLE}"
        raise InputError(Problem("this is not a table of prices", path, fix=fix))
    found = Findings()
    rates = {}
    for model, entry in table.items():
        if isinstance(entry, dict):
            rates[model.strip().lower()] = _read_rate(found.mapping(table, model), found)
        else:
            found.wrong(table, model, "a mapping", f"Write it like: {_EXAMPLE}")
    found.raise_problems()
    return rates


def _read_rate(entry: Map, found: Findings) -> Rate:
    # An unknown key is an error here: a mistyped one would make every cost wrong.
    for key in entry:
        if key not in Rate._fields:
            fix = did_you_mean(key, Rate._fields) or f"Use {', '.join(Rate._fields)}."
            found.error(f"'{key}' is not a kind of token", entry, key, fix)
    found.require(entry, "input", "output")
    fresh = found.number(entry, "input", 0.0, least=0)
    return Rate(*(found.number(entry, key, fresh, least=0) for key in Rate._fields))
