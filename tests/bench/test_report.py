from xml.etree import ElementTree

import pytest

import compare
from harness import BenchError, markdown, results
from made_up import failure, runs, table

AHEAD = table(runs("Oneside", [1, 2, 3]), runs("NVSHMEM 3.4.5", [7, 8, 9]))
PAGE = """Top
<!-- plot -->
<!-- end -->
<!-- gpu -->
stale
<!-- end -->
<!-- cpu -->
kept
<!-- end -->
"""


def test_a_table():
    assert markdown.render(AHEAD).replace(markdown.TIMES, "x").splitlines() == [
        "**gpu, 2 PEs.** Mock GPU. Medians of 3 runs.",
        "Against the faster peer: 1 ahead.",
        "",
        "| Row | Unit | NVSHMEM 3.4.5 | Oneside | Speed-up | Verdict |",
        "| --- | --- | --: | --: | --: | --- |",
        "| device.barrier | us | 8 | 2 | 4x | ahead |",
    ]


def test_the_mean_counts_misses_and_leaves_out_what_it_says():
    rows = {"device.a": 16, "device.b": 1, "device.c": 0.5, "setup.init": 1000}
    made = table(*(runs("Oneside", [1], r) + runs("NVSHMEM 1", [v], r) for r, v in rows.items()))
    text = markdown.render(made)
    assert "2 ahead, 1 level, 1 behind" in text
    assert "Geometric mean of 3 rows, without `stream`, `host`, `setup`: 2" + markdown.TIMES in text


def test_failures_and_absences_are_told_as_text():
    made = table(runs("Oneside", [1]), failure("Oneside"), absent={"NCCL": "no <b>|\n*x*"})
    text = markdown.render(made)
    assert r"- NCCL was absent: no \<b\>\| \*x\*." in text
    assert "- Oneside failed 1 of 2 runs (rows): exit status 1." in text
    assert "**failed**" in text


def test_a_page_gets_its_sections_and_a_plot_but_no_baseline(tmp_path, capsys):
    page = tmp_path / "page.md"
    page.write_text(PAGE)
    made = table(AHEAD.runs, runs("Baseline", [1]), runs("Oneside", [1], "unmatched"))
    compare.report([made], page, tmp_path / "page.svg")
    text = page.read_text()
    assert "| device.barrier | us | 8 | 2 |" in text
    assert "](page.svg)" in text
    assert "<!-- cpu -->\nkept\n" in text
    assert "stale" not in text
    assert "Baseline" not in text
    assert "Baseline" in capsys.readouterr().out
    labels = set(ElementTree.parse(tmp_path / "page.svg").getroot().itertext())
    assert "gpu: device.barrier" in labels
    assert "gpu: unmatched" not in labels
    compare.report([made], page, tmp_path / "page.svg")
    assert page.read_text() == text


def test_a_page_as_an_editor_saves_it(tmp_path):
    page = tmp_path / "page.md"
    page.write_bytes(b"\xef\xbb\xbf<!-- gpu -->  \r\nstale\r\n<!-- end -->\r\n")
    assert markdown.update_page(page, {"gpu": r"new \1", "moe": "x"}) == ["moe"]
    assert page.read_text() == "<!-- gpu -->  \n\nnew \\1\n\n<!-- end -->\n"


def test_a_section_with_no_end_changes_nothing(tmp_path):
    page, text = tmp_path / "page.md", "<!-- gpu -->\nprose\n<!-- cpu -->\n<!-- end -->\n"
    page.write_text(text)
    with pytest.raises(BenchError, match="no <!-- end --> after <!-- gpu -->"):
        markdown.update_page(page, {"gpu": "new"})
    assert page.read_text() == text


def test_a_later_file_replaces_a_table_and_adds_others(tmp_path):
    old, new, other = table(runs("Oneside", [9])), AHEAD, table(AHEAD.runs, pes=8)
    results.save([old, other], first := tmp_path / "first.json")
    results.save([new], second := tmp_path / "second.json")
    second.write_bytes(b"\xef\xbb\xbf" + second.read_bytes().replace(b"\n", b"\r\n"))
    assert results.load([first, second]) == [new, other]


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2}', '{"version": 1, "tables": [{}]}'])
def test_another_file_is_refused(tmp_path, text):
    (path := tmp_path / "results.json").write_text(text)
    with pytest.raises(BenchError, match="not a file that the run step wrote"):
        results.load([path])
