import errno
import os
import pathlib
import shutil
import tempfile

import numpy
import pytest
from arrays import check, values_of


@pytest.fixture
def directory(world, make):
    """One directory for all PEs."""
    mine = tempfile.mkdtemp() if world.rank == 0 else ""
    name = make(numpy.frombuffer(os.fsencode(mine).ljust(4096), "uint8"))
    first = numpy.empty(4096, "uint8")
    world.get(first, name, 0)
    yield pathlib.Path(os.fsdecode(first.tobytes().rstrip()))
    world.barrier()
    if mine:
        shutil.rmtree(mine)


@pytest.mark.parametrize("count", [0, 1, 1_000_003])
def test_a_save_joins_parts_of_any_size_and_a_load_gives_them_to_all(world, make, directory, count):
    parts = [values_of(pe, count * (pe + 1), "int16") for pe in range(world.size)]
    whole = numpy.concatenate(parts)
    assert world.save(parts[world.rank], directory / "wéights") == whole.nbytes
    assert (directory / "wéights").read_bytes() == whole.tobytes()

    dest = make(numpy.zeros_like(whole))
    assert world.load(dest, str(directory / "wéights")) == whole.nbytes
    check(world, dest, whole)


def test_a_load_stops_at_the_end_of_the_file(world, make, directory):
    source = make(numpy.arange(10, dtype="uint8"))
    world.save(source[: 10 if world.rank == 0 else 0], directory / "ten")
    dest = make(numpy.full(6, 99, "uint8"))
    assert world.load(dest, os.fsencode(directory / "ten"), offset=7) == 3
    check(world, dest, [7, 8, 9, 99, 99, 99])


def test_only_a_teams_members_take_part(world, directory):
    team = world.split([world.size - 1])
    if team is not None:
        with team:
            assert team.save(b"last", directory / "team") == 4
    world.barrier()
    assert (directory / "team").read_bytes() == b"last"


def test_one_pes_failure_is_raised_on_all_and_loses_nothing(world, make, directory):
    world.save(b"old", directory / "file")
    path = directory / ("none/file" if world.rank == world.size - 1 else "file")
    with pytest.raises(FileNotFoundError) as raised:
        world.load(make(numpy.zeros(3, "uint8")), path)
    assert (raised.value.errno, raised.value.filename) == (errno.ENOENT, str(path))
    with pytest.raises(FileNotFoundError):
        world.save(b"new", path)
    assert (directory / "file").read_bytes() == b"old" * world.size
    assert os.listdir(directory) == ["file"]


def test_mistakes_are_named(world, make, directory):
    array, path = make(numpy.zeros(8, "float32")), directory / "file"
    with pytest.raises(ValueError, match="dest is not symmetric"):
        world.load(numpy.zeros(8), path)
    with pytest.raises(ValueError, match="source is not contiguous"):
        world.save(array[::2], path)
    with pytest.raises(ValueError, match="offset is -1"):
        world.load(array, path, offset=-1)
    with pytest.raises(ValueError, match="null byte"):
        world.save(array, f"{path}\0.tmp")
    with pytest.raises(TypeError, match="PathLike"):
        world.save(array, 3)
    assert not os.listdir(directory)
