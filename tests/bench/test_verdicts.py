import pytest

from harness.verdicts import Verdict, against_baseline, against_peers, compare, rows_of
from made_up import failure, runs, table


def judge(made, against=against_peers):
    return against(made, rows_of(made)[0])


@pytest.mark.parametrize(
    ("ours", "theirs", "time", "rate"),
    [
        ([100], [100], "level", "level"),
        ([105], [100], "level", "level"),
        ([95], [100], "level", "level"),
        ([105.1], [100], "behind", "ahead"),
        ([94.9], [100], "ahead", "behind"),
        ([103, 104, 104], [99, 100, 101], "level", "level"),
        ([80, 120, 130], [99, 100, 101], "inconclusive", "inconclusive"),
        ([120, 120, 120], [99, 100, 500], "inconclusive", "inconclusive"),
        ([50, 50, 99], [99, 100, 101], "inconclusive", "inconclusive"),
        ([102, 120, 130], [99, 100, 101], "behind", "ahead"),
        ([0], [0], "level", "level"),
        ([0], [1], "ahead", "behind"),
    ],
)
def test_the_rule(ours, theirs, time, rate):
    assert compare(ours, theirs, is_rate=False).word == time
    assert compare(ours, theirs, is_rate=True).word == rate


@pytest.mark.parametrize("unit", ["us", "GB/s"])
def test_the_faster_peer_is_the_judge(unit):
    sides = {"Oneside": 2, "NVSHMEM 1": 4, "NVSHMEM 2": 1}
    made = table(*(runs(side, [value], unit=unit) for side, value in sides.items()))
    assert judge(made) == Verdict("behind", 0.5)


def test_a_peers_modes_are_not_pooled():
    made = table(runs("Oneside", [2]), runs("NCCL 2", [9, 9]), runs("NCCL 2", [1], mode="windows"))
    assert judge(made) == Verdict("behind", 0.5)


def test_the_baseline_is_not_a_peer():
    made = table(runs("Oneside", [2]), runs("Baseline", [1]), runs("NVSHMEM 1", [8]))
    assert judge(made) == Verdict("ahead", 4)
    assert judge(made, against_baseline) == Verdict("behind", 0.5)


def test_no_gap_or_failure_is_a_pass():
    ours, peer = runs("Oneside", [1]), runs("NVSHMEM 1", [9])
    assert judge(table(ours, absent={"NVSHMEM": "no wheel"})) == Verdict("peer absent")
    assert judge(table(ours)) == Verdict("no peer")
    assert judge(table(peer)) == Verdict("missing")
    assert judge(table(ours, peer, failure("Oneside"))) == Verdict("failed")
    assert judge(table(ours, peer, failure("NVSHMEM 2"))) == Verdict("peer failed")
    assert judge(table(ours, failure("Baseline")), against_baseline) == Verdict("baseline failed")


def test_a_peer_that_failed_once_is_judged_by_its_other_runs():
    made = table(runs("Oneside", [1]), failure("NVSHMEM 1"), runs("NVSHMEM 1", [2]))
    assert judge(made) == Verdict("ahead", 2)
