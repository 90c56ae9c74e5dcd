from harness import readers
from harness.process import Output
from harness.results import Sample


def read(reader, text):
    return reader(Output(text, 1.5, ""))


def test_rows_are_found_among_other_output():
    text = "NCCL version 2\n a.4K   1.25 us \r\nrate 1e+03 GB/s\nb 2 us windows\nwaited 3 times\n"
    assert read(readers.rows(), text) == [
        Sample("a.4K", 1.25, "us"),
        Sample("rate", 1000, "GB/s"),
        Sample("b", 2, "us", "windows"),
    ]


def test_what_is_not_a_measurement_is_not_a_sample():
    assert read(readers.rows(), "a nan us\nb inf us\nc -1 us\nd 1.5\n") == []


def test_rows_can_be_picked_and_renamed():
    reader = readers.rows("barrier_all", ".32_pes")
    assert read(reader, "shmem_init 3 ms\nbarrier_all 7 us\n") == [
        Sample("barrier_all.32_pes", 7, "us")
    ]


def test_an_examples_time():
    text = "4 PEs\nDispatch and combine: 43.70 us, in which each PE sends 9.0 GB/s\n"
    assert read(readers.example_time("moe"), text) == [Sample("moe", 43.7, "us")]


def test_the_linkers_register_count_replaces_the_compilers():
    text = """
ptxas info    : Function properties for put_and_wait
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 24 registers, used 1 barriers
ptxas info    : Function properties for helper
ptxas info    : Used 99 registers
nvlink info    : Function properties for 'put_and_wait':
nvlink info    : used 38 registers, used 1 barriers, 0 stack
"""
    assert read(readers.registers, text) == [Sample("put_and_wait", 38, "registers")]


def test_a_column_of_perftest():
    text = "iterations,50.0_percentile_lat,avg_lat\n20000,9.1,9.2,9.3,0.81,0.82,107,108\n"
    assert read(readers.perftest("get", 3, "us"), text) == [Sample("get", 9.3, "us")]


def test_a_column_of_ib_write_bw():
    text = (
        " Mtu : 1024[B]\n #bytes #iterations\n 1048576    64   \t 31.20    30.95\t\t   0.000031\n"
    )
    assert read(readers.ib_perftest("put", 3, "MiB/s"), text) == [Sample("put", 30.95, "MiB/s")]


def test_start_up_runs_from_the_last_entry_to_the_last_return():
    text = "100.0 130.0 10.0 1024 20 4 2048 24 8\n110.0 125.0 20.0 3072 21 6 4096 26 10\n"
    assert {sample.row: sample.value for sample in read(readers.start_up(2), text)} == {
        "init": 20,
        "cpu_per_pe": 15,
        "memory_per_pe": 2,
        "descriptors": 21,
        "sockets_per_pe": 5,
        "memory_per_pe.after_puts": 3,
        "descriptors.after_puts": 26,
        "sockets_per_pe.after_puts": 9,
    }
    assert read(readers.start_up(3), text) == []
