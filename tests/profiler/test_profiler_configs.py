"""The C++ that the profiler prints compiles as it is, and multiplies."""

import re
import subprocess
from pathlib import Path

import pytest

from program import BUILD, ROOT, columns, environment, refusal, rows, run

CACHE = (BUILD / "CMakeCache.txt").read_text()
[NVCC] = re.findall(r"^ESTOC_NVCC:\w+=(.*)", CACHE, re.MULTILINE)
[COMPILER] = re.findall(r"^CMAKE_CXX_COMPILER:\w+=(.*)", CACHE, re.MULTILINE)

MAIN = """
#include "best.cu"
#include "harness.hpp"

int main(int count, char** arguments) {
  return example::run_product(count, arguments, [](example::Product& p) {
    return p.check([&] {
      problem_1::multiply(p.a.read_device(), p.b.read_device(), p.d.device(), nullptr);
    });
  });
}
"""

FLOAT_MAIN = """
#include "best.cu"
#include "harness.hpp"

int main() {
  Tensor<float, 2> a({3, 7}), b({7, 5}), d({3, 5});
  for (int at = 0; at < 7; ++at) {
    for (int row = 0; row < 3; ++row) a.host()(row, at) = row + 1;
    for (int column = 0; column < 5; ++column) b.host()(at, column) = column + 1;
  }
  problem_1::multiply(a.read_device(), b.read_device(), d.device(), nullptr);
  std::printf("%g\\n", d.read_host()(2, 4));
}
"""


def compile_cuda(source, *flags):
    """With the flags that the printed file's first line gives."""
    printed = Path("best.cu").read_text().splitlines()[0].split()[2:]
    folders = [f"-I{ROOT}/include", f"-I{ROOT}/examples"]
    subprocess.run([NVCC, *printed, *folders, *flags, "-c", source, "-o", "best.o"], check=True)


def output_of(main, *arguments):
    Path("main.cu").write_text(main)
    compile_cuda("main.cu", "--no-compress", "-gencode=arch=compute_90a,code=compute_90a")
    libraries = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lestoc_simulated_runtime"]
    subprocess.run([COMPILER, "best.o", *libraries, "-o", "main"], check=True)
    return subprocess.check_output(["./main", *arguments], env=environment())


def test_the_printed_config_computes_the_product():
    sizes = ("24", "296", "1000")
    flags = [f"--{name}={size}" for name, size in zip("mnk", sizes, strict=True)]
    run(*flags, "--mode=dry_run", "--kernels=64x16x256*splitworkspace", "--config-output=best.cu")
    assert "Split::workspace" in Path("best.cu").read_text()
    assert output_of(MAIN, *sizes).startswith(b"right")


@pytest.mark.full
def test_the_printed_config_for_unaligned_floats_computes_the_product():
    flags = ("--m=3", "--n=5", "--k=7", "--A=f32", "--kernels=auto,64x8x128", "--mode=dry_run")
    run(*flags, "--config-output=best.cu")
    assert output_of(FLOAT_MAIN) == b"105\n"


def test_of_all_kernels_for_floats_one_that_launch_gemm_takes_is_printed():
    table = rows("--A=f32", "--mode=dry_run", "--config-output=best.cu")
    assert table[0]["op_class"] == "tensorop"
    first = next(row["Operation"] for row in table if row["op_class"] == "simt")
    assert f": {first}, not timed" in Path("best.cu").read_text()


@pytest.mark.parametrize(
    "flags",
    [
        "--A=f32",
        "--A=f32 --precision=tf32",
        "--A=f16,f64",
        "--A=cf32 --k=64",
        "--A=s8",
        "--B=s4",
        "--sparse=a",
        "--epilogue=bias",
        "--operation=GroupedGemm",
    ],
)
def test_a_problem_without_a_config_is_refused_before_any_work(flags):
    said = refusal(*flags.split(), "--kernels=auto", "--config-output=best.cu", "--output=rows")
    assert "--config-output has no config for" in said
    assert not list(Path().iterdir())


@pytest.mark.full
@pytest.mark.parametrize(
    "problem",
    [
        "--m=4096 --n=4096 --k=4096",
        "--m=16 --n=4097 --k=4099 --A=f16:column --B=f16:column --D=f16:row",
        "--m=4099 --n=72 --k=4099 --B=bf16:row --D=f32:column --batch_count=2",
        "--m=300 --n=301 --k=4096 --compute-capability=86",
        "--m=300 --n=301 --k=4099 --A=f32:column --op_class=simt",
    ],
)
def test_every_kernels_config_compiles(problem):
    flags = ["--mode=dry_run", *problem.split()]
    names = columns(rows(*flags), "Operation")
    Path("all.csv").write_text("kernel,batch_count\n" + "".join(f"{name},\n" for name in names))
    run(*flags, "--problems=all.csv", "--config-output=best.cu")
    assert Path("best.cu").read_text().count("launch_gemm<config>") == len(names)
    compile_cuda("best.cu")
