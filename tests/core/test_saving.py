"""What holds for every file that dfg writes."""

import os
import stat

import pytest
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure

import dfg
from dfg.core.files import replacing
from dfg.experiments import grid, sweep

WRITERS = {
    "a.dfg": lambda path: dfg.io.save_model(dfg.envs.Wumpus(2).model, path),
    "a.csv": lambda path: sweep(grid("wumpus", size=2), path, 2),
    "a.png": lambda path: dfg.plot.save(Figure((1, 1)), path),
    "a.gif": lambda path: dfg.plot.save(FuncAnimation(Figure((1, 1)), str, 2), path),
}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("given", [0o600, 0o664])
def test_the_mode_is_kept_and_the_folder_synced(tmp_path, monkeypatch, name, given):
    path, synced = tmp_path / name, []
    path.touch()
    path.chmod(given)
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    WRITERS[name](path)
    assert mode(path) == given
    assert synced[-2:] == [path.stat().st_ino, tmp_path.stat().st_ino]


def test_a_file_is_private_until_it_is_whole(tmp_path):
    path = tmp_path / ("long" * 62 + ".txt")
    with replacing(path) as temporary:
        temporary.write_text("old")
    (tmp_path / "usual").touch()
    assert mode(path) == mode(tmp_path / "usual")
    path.chmod(0o440)
    with replacing(path) as temporary:
        assert mode(temporary) == 0o600
        temporary.write_text("new")
    assert (mode(path), path.read_text()) == (0o440, "new")


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "a.dfg")
    with pytest.raises(dfg.InvalidInputError, match="device or pipe"):
        WRITERS["a.dfg"](tmp_path / "a.dfg")
