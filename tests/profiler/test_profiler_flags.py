"""cutlass_profiler's spellings of problems and filters, and what is said of other flags."""

import re
from pathlib import Path

import pytest

from program import SMALL, columns, planned, refusal, rows, run


def kernels(*words):
    return columns(rows("--mode=enumerate", *words), "Operation")


def test_a_sweep_takes_every_combination_with_m_changing_fastest():
    table = planned("--operation=Gemm", "--m=64:200:64", "--n=72,100", "--k", "8:9", "--beta=0,2.5")
    assert columns(table, "m", "n", "k", "beta") == [
        f"{m} {n} {k} {beta}"
        for beta in (0, 2.5)
        for k in (8, 9)
        for n in (72, 100)
        for m in (64, 128, 192)
    ]
    assert columns(table, "Problem") == [str(number) for number in range(1, 25)]


def test_aliases():
    table = planned(
        "--function=gemm", "--problem-size::m=5", "--epilogue::alpha=-2", "--batch-count=3"
    )
    assert columns(table, "m", "n", "k", "alpha", "batch_count") == ["5 1024 1024 -2 3"]


def test_random_sizes_follow_the_seed():
    def sizes(seed):
        return [int(row["m"]) for row in planned("--m=rand:100:900:30:8", f"--seed={seed}")]

    drawn = sizes(1)
    assert len(drawn) == 30
    assert all(100 <= size <= 900 and size % 8 == 0 for size in drawn)
    assert drawn == sizes(1) != sizes(2)


@pytest.mark.parametrize(
    ("flags", "formats"),
    [
        ("--m=8", ["bf16:row bf16:column bf16:row"]),
        ("--A=f16:n", ["f16:column f16:column f16:row"]),
        ("--B=f16:t", ["f16:row f16:row f16:row"]),
        ("--C=f32:col", ["bf16:row bf16:column f32:column"]),
        ("--C=void --D=f32", ["bf16:row bf16:column f32:row"]),
        (
            "--A=fe4m3:column --B=*:row",
            ["fe4m3:column fe4m3:row bf16:row", "fe4m3:column fe5m2:row bf16:row"],
        ),
        ("--A=f16:*", ["f16:column f16:column f16:row", "f16:row f16:column f16:row"]),
        ("--A=*:row --B=u8", ["s8:row u8:column s32:row", "u8:row u8:column s32:row"]),
        ("--B=s8 --scales=row", ["s8:row s8:column bf16:row"]),
        ("--B=s4:*", ["bf16:row s4:column bf16:row"]),
        ("--A=fe2m1:column", ["fe2m1:row bf16:column bf16:row"]),
        ("--A=s8 --B=f16", ["s8:row f16:column f16:row"]),
    ],
)
def test_formats_that_are_left_out_follow_the_others(flags, formats):
    assert columns(planned(*flags.split()), "A", "B", "D") == formats


def test_kernel_patterns():
    every = kernels()

    def having(pattern):
        found = [name for name in every if re.search(pattern, name)]
        assert 0 < len(found) < len(every)
        return found

    assert kernels("--kernels=128x256*stream, pingpong") == having("128x256.*stream|pingpong")
    assert kernels("--kernels=*gemm*", "--ignore-kernels=mma") == having("^(?!.*mma)")
    assert kernels("--cta_m=128", "--threadblock-shape::n=256") == having("^gemm_128x256x")
    assert kernels("--op_class=tensorop", "--accumulator-type=f32") == every
    assert kernels("--kernels=auto,mma") == [every[0], *having("mma")]
    Path("names.txt").write_text("pingpong\r\n\r\n")
    assert kernels("--kernels-file=names.txt", "--kernels=mma") == having("pingpong|mma")


@pytest.mark.parametrize(
    ("flags", "simt"),
    [
        ("--A=f32", "_mma_"),
        ("--A=cf32", "_mma_"),
        ("--A=f32 --precision=fast", "_mma_"),
        ("--A=f32 --compute-capability=86", "."),
        ("--A=f32 --precision=tf32", "^$"),
        ("--A=f64 --m=8 --n=8 --k=8 --batch_count=1000", "tiny"),
        ("--operation=RankK --A=f32", "_mma_"),
        ("--operation=Conv2d --Activation=f32", "_mma_|plain"),
        ("--operation=Conv2d --c=4", "plain"),
    ],
)
def test_kernels_that_use_no_tensor_cores_are_simt(flags, simt):
    table = rows("--mode=enumerate", *flags.split())
    names = columns(table, "Operation")
    wanted = [name for name in names if re.search(simt, name)]
    assert columns(table, "op_class") == [
        "simt" if name in wanted else "tensorop" for name in names
    ]
    if wanted:
        assert kernels(*flags.split(), "--op_class=simt", "--inst_m=1") == wanted


def test_splits_of_k():
    table = rows("--mode=dry_run", "--m=64", "--split_k_mode=parallel", "--split_k_slices=3")
    assert set(columns(table, "split_k_slices")) == {"3"}
    assert all(row["Operation"].endswith("splitworkspace") for row in table)


def test_printed_arguments_select_their_kernel_again():
    blocks = run("--mode=dry_run", "--m=200", "--k=4096").stdout.split("Problem ID")[1:]
    assert len(blocks) > 30
    for block in blocks:
        [name] = re.findall(r"Operation: (\w+)", block)
        arguments = re.findall(r"--\S+", block.partition("Bytes:")[0])
        assert name in kernels(*arguments)


@pytest.mark.parametrize(
    "flag",
    [
        "--raster_order=along_m",
        "--swizzle_size=2",
        "--use-pdl",
        "--cluster_m_fallback=2",
        "--allocations=C:1,D:2",
        "--library-algo-mode=best",
        "--use-cuda-graphs=false",
        "--enable-kernel-performance-search",
    ],
)
def test_a_flag_with_no_meaning_is_named_and_the_run_goes_on(flag):
    done = run("--mode=dry_run", "--kernels=auto", flag)
    assert re.search(flag.partition("=")[0] + r"\S* has no effect: \w", done.stderr)
    assert "Operation: gemm_" in done.stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--m=0", "--m is '0'; it must be a whole number, 1 or more"),
        ("--m=64:32", "--m's end is '32'"),
        ("--m=1:8:0", "--m's step is '0'"),
        ("--k=99999999999999999999", "--k is '99999999999999999999'"),
        ("--m=9000000000000000000", "memory"),
        ("--alpha=nan", "--alpha is 'nan'; it must be a finite number"),
        ("--A=half16", "--A has the type 'half16'"),
        ("--A=int64", "--A has the type 'int64'"),
        ("--A=cf16:column", "Estoc has no type cf16"),
        ("--A=b1", "Estoc has no type b1"),
        ("--A=tf32:row", "give f32 and --precision=tf32"),
        ("--operation=RankK --A=tf32", "give f32 and --precision=tf32"),
        ("--operation=Conv2d --Activation=tf32:nhwc", "give f32 and --precision=tf32"),
        ("--gemm_kind=planar_complex", "which the profiler does not run; --A=cf32"),
        ("--gemm_kind=planar_complex_array", "which the profiler does not run; --A=cf32"),
        ("--gemm_kind=grouped", "needs --operation=GroupedGemm"),
        ("--operation=GroupedGemm --A=f32 --op_class=simt", "no tile or op_class to filter by"),
        ("--D=f16:diagonal", "--D has the layout 'diagonal'"),
        ("--C=void --beta=1", "C is void, so beta must be 0"),
        ("--operation=EqGemm", "'EqGemm', which Estoc does not have"),
        ("--op_class=simt", "--op_class is simt, but they have tensorop"),
        ("--accum=f16", "--accum is f16, but they have f32"),
        ("--kernels=cutlass_simt_sgemm", "no kernel passes the filters"),
        ("--mode=fast", "--mode is 'fast'"),
        ("--dist=uniform,mean:1", "'mean'"),
        ("--profiling-iteration=5", "did you mean --profiling-iterations?"),
        ("--output", "--output needs a value"),
        ("--config=tile=100x7x3", "no kernel can have the config"),
        ("--plugin=missing.so", "'missing.so' does not load"),
        ("--tune", "it must be a GPU"),
        ("--devices=0,1", "a run takes one GPU"),
        ("m=64", "'m=64' is no flag"),
    ],
)
def test_refusals_name_their_cause(flags, message):
    assert message in refusal(*flags.split())


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        ("--m=1:100001", "100001"),
        ("--m=1:1000 --n=1:100 --beta=0,1", "200000"),
        ("--m=1:9000000000000000000 --n=1:9000000000000000000", "8.1e+37"),
    ],
)
def test_a_sweep_past_the_limit_is_refused_before_it_is_listed(flags, count):
    assert f"the sweep has {count} problems; the most is 100000" in refusal(*flags.split())


def test_a_problem_without_a_kernel_is_fatal_only_on_request():
    flags = (*SMALL, "--mode=dry_run", "--accum=f16,f32")
    assert "1 of 2 problems cannot run" in run(*flags).stderr
    assert "1 of 2 problems cannot run" in refusal(*flags, "--error-on-no-match")


def test_modes_that_only_print():
    assert "--profiling-iterations" in run("--operation=Gemm", "--help").stdout
    assert re.fullmatch(r"Estoc \d+\.\d+\.\d+\n", run("--version").stdout)
    assert run("--device-info").stdout.startswith("Device Name,SM,")
