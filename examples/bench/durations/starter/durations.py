"""Durations such as `1h30m`, as text and as seconds."""


def parse(text):
    raise NotImplementedError


def render(seconds):
    raise NotImplementedError
