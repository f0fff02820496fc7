import sys
from types import SimpleNamespace

from lookalike.core.progress import Progress


def test_a_notebook_gets_one_output_that_is_updated_and_then_emptied(monkeypatch, capsys):
    first, later = [], []
    output = SimpleNamespace(update=lambda content, raw: later.append(content["text/html"]))

    def display(content, raw, display_id):
        first.append(content["text/html"])
        return output

    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    with Progress(False) as bar:
        bar.stage("Unseen")
    with Progress(None) as bar:
        bar.stage("Reading <b>")
        bar.stage("Indexing", 1200)
    assert first == ["Reading &lt;b&gt; <progress></progress>"]
    assert later == ['Indexing <progress value="0" max="1200"></progress> 0 of 1,200', ""]
    assert not capsys.readouterr().err


def test_a_terminal_shows_the_stage_and_its_count(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with Progress(True) as bar:
        bar.stage("Indexing [bold]", 1200)
        bar.advance(7)
    shown = capsys.readouterr().err
    assert "Indexing [bold]" in shown
    assert "7 of 1,200" in shown
