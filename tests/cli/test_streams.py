"""Commands whose standard output or standard error is redirected, closed or failing."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pgm_geometry.cli.main import main

PREDICT = ["predict", "asia", "data.csv", "--target", "lung", "--unknown", "missing"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs /dev")


@pytest.fixture(autouse=True)
def data_with_a_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text("smoke\nyes\nsometimes\n")


def failing(number):
    class Failing(io.RawIOBase):
        def writable(self):
            return True

        def write(self, content):
            raise OSError(number, os.strerror(number))

    return io.TextIOWrapper(Failing(), write_through=True)


@pytest.mark.slow
@posix
def test_standard_output_by_name_is_appended_to():
    Path("log").write_text("old\n")
    with open("log", "a") as log:
        subprocess.run([sys.executable, "-m", "pgm_geometry", *PREDICT, "-o", "/dev/stdout"], stdout=log, check=True)
    assert [line.split(",")[0] for line in Path("log").read_text().splitlines()] == ["old", "smoke", "yes", "sometimes"]


@pytest.mark.slow
@posix
def test_the_file_is_written_when_nothing_reads_standard_error():
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([sys.executable, "-m", "pgm_geometry", *PREDICT, "-o", "out.csv"], stderr=writer, check=True)
    os.close(writer)
    assert len(Path("out.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize("number", [None, errno.EPIPE, errno.EINVAL, errno.EBADF, errno.ENOSPC])
def test_warnings_and_progress_bars_are_dropped_if_standard_error_fails(capsys, monkeypatch, number):
    monkeypatch.setattr("pgm_geometry.progress.DELAY", 0)
    monkeypatch.setattr(sys, "stderr", number and failing(number))
    assert main(PREDICT) == 0
    assert len(capsys.readouterr().out.splitlines()) == 3
    assert main([*PREDICT, "--observed", "nothing"]) == 2
    assert main(["learn", "data.csv", "-o", "model.json"]) == 0 and Path("model.json").exists()


@pytest.mark.parametrize("command", [PREDICT, ["inspect", "asia", "--target", "lung"]])
@pytest.mark.parametrize("number", [None, errno.EPIPE, errno.EINVAL])
def test_a_closed_standard_output_is_no_error_on_any_system(capsys, monkeypatch, command, number):
    monkeypatch.setattr(sys, "stdout", number and failing(number))
    assert main(command) == 0
    assert "error" not in capsys.readouterr().err


def test_a_full_standard_output_is_named(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdout", failing(errno.ENOSPC))
    assert main(PREDICT) == 2
    assert "error: standard output: No space left on device." in capsys.readouterr().err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out.xlsx"])
def test_a_full_disk_names_the_output(capsys, name):
    pytest.importorskip("pyarrow")
    pytest.importorskip("openpyxl")
    Path(name).symlink_to("/dev/full")
    assert main([*PREDICT, "-o", name]) == 2
    assert f"error: {name}: No space left on device." in capsys.readouterr().err
