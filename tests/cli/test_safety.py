"""Users' text stays text, files are not lost, and nothing ends in a traceback."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import loglin as ll
from loglin.io.write.output_file import whole_file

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


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Needs a device that is always full.")
@pytest.mark.parametrize(
    "words", ["--help", "--version", "fit --help", "datasets", "fit . FILE", "table FILE --json"]
)
def test_a_full_disk_under_standard_output(words, death_penalty):
    arguments = [death_penalty if word == "FILE" else word for word in words.split()]
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [PROGRAM, *arguments], stdout=full, stderr=subprocess.PIPE, check=False
        )
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert b"No space left" in line


def allow_only_tiny_files():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("plot", "a.pdf"),
        ("plot", "a.png"),
        ("plot", "a.svg"),
        ("table", "a.csv"),
        ("report .", "a"),
    ],
)
def test_a_write_that_fails_part_way(words, name, command, death_penalty, tmp_path):
    import matplotlib.font_manager  # noqa: F401 (its cache must be written beforehand)

    (path := tmp_path / name).write_text("old")
    done = command(*words.split(), death_penalty, "-o", path, preexec_fn=allow_only_tiny_files)
    assert (done.returncode, done.stderr) == (2, f"loglin: Cannot write {path}: File too large.\n")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("words", ["table -", "compare n~1 n~a - --family poisson"])
def test_a_temporary_file_that_cannot_be_written(words, command):
    text = "a,n\n" + "é,1\n" * 200_000
    done = command(*words.split(), input=text, preexec_fn=allow_only_tiny_files)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert "File too large" in line


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o775])
def test_an_overwritten_file_keeps_its_mode(mode, tmp_path):
    (path := tmp_path / "out.csv").touch()
    path.chmod(mode)
    with whole_file(path) as scratch:
        scratch.write_text("new")
        assert not scratch.stat().st_mode & 0o077
    assert (path.stat().st_mode & 0o777, path.read_text()) == (mode, "new")
