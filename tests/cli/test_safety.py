"""Users' text stays text, files are not lost, and nothing ends in a traceback."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import loglin as ll
from loglin.core.output_file import whole_file

PROGRAM = Path(sys.executable).with_name("loglin")


def test_a_table_written_as_csv_reads_back(command, death_penalty, tmp_path):
    assert command("table", death_penalty, "-o", tmp_path / "out.csv").returncode == 0
    assert ll.table(tmp_path / "out.csv") == ll.table(death_penalty)


def test_csv_output_holds_no_formula(tmp_path):
    labels = ["=1+1", "@SUM(A1)", "-2+cmd|' /C calc'!A0", "-2.5", "+", "plain"]
    ll.Table(range(6), {"=name": labels}).to_csv(tmp_path / "out.csv")
    firsts = [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()]
    assert firsts == ["'=name", *(f"'{label}" for label in labels[:3]), *labels[3:]]


def test_an_input_is_never_replaced(command, death_penalty, tmp_path):
    data, link = tmp_path / "data.csv", tmp_path / "link.csv"
    data.write_text(death_penalty.read_text())
    link.symlink_to(data)
    done = command("table", data, "-o", link)
    assert (done.returncode, data.read_text()) == (2, death_penalty.read_text())
    assert "is an input" in done.stderr


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    with pytest.raises(ll.LoglinError, match="Cannot write"):
        ll.Table([1], {"a": ["x"]}).to_csv(tmp_path / "nowhere" / "out.csv")


def test_control_characters_do_not_reach_the_terminal():
    assert "\x1b" not in str(ll.Table([1, 2], {"a": ["\x1b[2J", "b"]}))


def test_a_closed_pipe(death_penalty):
    words = [PROGRAM, "fit", ".", death_penalty]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A shell's background jobs inherit an ignored SIGINT.
    with subprocess.Popen(
        [PROGRAM, "table", "-"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as process:
        # This is more than a pipe holds, so the write returns only once the command is reading.
        process.stdin.write(b"a,b\n" + b"x,y\n" * 100_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert process.returncode == 130
    assert b"Traceback" not in errors
