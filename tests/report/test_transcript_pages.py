from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial.model import Event
from fairtrial.report.pages.transcript import PAGE, page_before, page_from
from fairtrial.store import to_json


def lines(*events):
    return b"".join(to_json(event) + b"\n" for event in events)


@settings(max_examples=40)
@given(sizes=st.lists(st.sampled_from([0, 10, PAGE // 3, PAGE - 30, PAGE, 2 * PAGE]), max_size=8))
def test_pages_give_each_event_once_in_either_direction(sizes, tmp_path):
    path = tmp_path / "transcript.jsonl"
    events = [Event("text", "x" * size, at=number) for number, size in enumerate(sizes)]
    path.write_bytes(lines(*events) + b'{"kind": "te')
    forwards, backwards = [page_from(path)], [page_before(path)]
    while forwards[-1].more:
        forwards.append(page_from(path, forwards[-1].end))
    while backwards[0].start:
        backwards.insert(0, page_before(path, backwards[0].start))
    for pages in (forwards, backwards):
        assert [event.at for page in pages for event in page.events] == list(range(len(sizes)))


def test_half_a_line_waits_for_the_rest(tmp_path):
    path, content = tmp_path / "transcript.jsonl", lines(Event("text", "a"), Event("text", "b"))
    path.write_bytes(content[:-5])
    first = page_from(path)
    path.write_bytes(content)
    assert [event.text for event in first.events + page_from(path, first.end).events] == ["a", "b"]


def test_a_transcript_that_was_begun_afresh_is_read_from_its_top(tmp_path):
    path = tmp_path / "transcript.jsonl"
    assert page_from(path, 500).start == 0
    path.write_bytes(lines(Event("text", "second try")))
    for stale in (7, 500):
        assert page_from(path, stale).events == [Event("text", "second try")]


def test_huge_and_damaged_entries_say_so(tmp_path):
    path = tmp_path / "transcript.jsonl"
    call = Event("tool_call", "y" * 50_000, arguments={"rows": ["z"] * 20_000})
    path.write_bytes(b"junk\n" + lines(Event("text", "x" * 5_000_000), call))
    first = page_from(path)
    assert ["damaged" in first.events[0].text, "too long" in first.events[1].text] == [True, True]
    (cut,) = page_from(path, first.end).events
    assert cut.text.endswith("[cut]")
    assert cut.arguments["rows"].endswith("[cut]")
