"""The progress bar shows on a terminal, once the work has turned out to be long."""

import os
import pty

import pytest

from convopt import progress

END = "the end"


def shown(monkeypatch, ends, patience):
    """What reaches standard error, which is the second of the two file descriptors."""
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", patience)
    monkeypatch.setenv("TERM", "xterm")
    with open(ends[0], "rb", buffering=0) as reader, open(ends[1], "w") as writer:
        with monkeypatch.context() as patch:
            patch.setattr("sys.stderr", writer)
            assert list(progress.track("abc", "Spelling")) == ["a", "b", "c"]
        print(END, end="", file=writer, flush=True)
        text = b""
        while not text.endswith(END.encode()):
            text += reader.read(4096)
    return text.decode().removesuffix(END)


def test_long_work_on_a_terminal(monkeypatch):
    text = shown(monkeypatch, pty.openpty(), patience=-1)
    assert "Spelling" in text and "100%" in text


@pytest.mark.parametrize(("connect", "patience"), [(os.pipe, -1), (pty.openpty, 1000)])
def test_a_pipe_or_short_work_shows_nothing(monkeypatch, connect, patience):
    assert shown(monkeypatch, connect(), patience) == ""
