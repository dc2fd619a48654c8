"""A run as Markdown that fits in a comment on a pull request."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from fairtrial.model import Record, RunInfo
from fairtrial.report.comparison import sides, usual_measure, within
from fairtrial.report.exports import reasons
from fairtrial.report.result import caveats, leaderboard
from fairtrial.report.statistics import ranked, summarize
from fairtrial.report.text import code_span, markdown_table, one_line, plural

# GitHub refuses a comment of more than 65,536 characters.
_MOST_ROWS = 50


def markdown(info: RunInfo, records: Sequence[Record]) -> str:
    done = plural(len(records), "trial")
    if info.planned > len(records):
        done = f"{len(records):,} of {plural(info.planned, 'trial')} finished"
    blocks = [
        f"## {code_span(info.title)}",
        f"Run `{info.id}`: {done}, sandbox {code_span(info.sandbox)}.",
    ]
    if info.sandbox == "none":
        blocks.append("> **No sandbox.** The agents could read the hidden material.")
    if "ml" in info.result:
        blocks += _model(info)
    elif records:
        blocks += _standings(info, records)
    blocks += _trouble(records)
    return "\n\n".join(blocks) + "\n"


def _model(info: RunInfo) -> Iterator[str]:
    ml = info.result["ml"]
    if ml.get("best_iteration") is None:
        yield "No iteration made a working model."
        return
    yield f"The best model is from iteration {ml['best_iteration']}, by {code_span(ml['metric'])}."
    known = {name: value for name, value in (ml.get("test") or {}).items() if value is not None}
    if known:
        yield markdown_table(
            [["metric", "test"], *([code_span(k), f"{v:.4g}"] for k, v in known.items())]
        )


def _standings(info: RunInfo, records: Sequence[Record]) -> Iterator[str]:
    by = usual_measure(info.door)
    summaries = ranked(summarize(records), by)
    header, *rows = leaderboard(summaries)
    yield markdown_table(
        [header, *([code_span(agent), *figures] for agent, *figures in rows)], figures=True
    )
    yield from caveats(summaries)
    agents = sides(info.id, records, summaries)
    leads = islice(within(agents, by), min(len(agents) - 1, _MOST_ROWS))
    if lines := [f"- {_plain(each.summary)}" for each in leads]:
        yield "\n".join(lines)


def _trouble(records: Sequence[Record]) -> Iterator[str]:
    listed = [record for record in records if record.status != "passed" or record.flags]
    if not listed:
        return
    yield f"<details><summary>{plural(len(listed), 'trial')} not passed or flagged</summary>"
    alike = Counter(
        (
            code_span(r.task),
            code_span(r.agent),
            r.status,
            code_span(_why(r)),
        )
        for r in listed
    )
    shown = list(alike.items())[:_MOST_ROWS]
    rows = [[*cells, str(count)] for cells, count in shown]
    yield markdown_table([["task", "agent", "status", "why", "trials"], *rows])
    if left := len(listed) - sum(count for _, count in shown):
        yield f"The other {left:,} are in the HTML and CSV reports."
    yield "</details>"


def _why(record: Record) -> str:
    """Flags come first, so that a long reason cannot push them out."""
    flags = "; ".join(record.flags)
    return "; ".join(filter(None, [flags, *(why for why in reasons(record) if why not in flags)]))


def _plain(sentence: str) -> str:
    """Our own words with names in them, of which only the ordinary stay outside code spans."""
    words = one_line(sentence).split()
    return " ".join(
        w if re.fullmatch(r"[^\W_](?:[^\W_]|[-',])*\.?", w) else code_span(w) for w in words
    )
