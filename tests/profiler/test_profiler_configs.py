"""The C++ that the profiler prints compiles as it is, and multiplies."""

import re
import subprocess
from pathlib import Path

import pytest

from program import BUILD, ROOT, columns, environment, rows, run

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


def compile_cuda(source, *flags):
    """With the flags that the printed file's first line gives."""
    printed = Path("best.cu").read_text().splitlines()[0].split()[2:]
    folders = [f"-I{ROOT}/include", f"-I{ROOT}/examples"]
    subprocess.run([NVCC, *printed, *folders, *flags, "-c", source, "-o", "best.o"], check=True)


def test_the_printed_config_computes_the_product():
    sizes = ("24", "296", "1000")
    flags = [f"--{name}={size}" for name, size in zip("mnk", sizes, strict=True)]
    run(*flags, "--mode=dry_run", "--kernels=64x16x256*splitworkspace", "--config-output=best.cu")
    assert "Split::workspace" in Path("best.cu").read_text()
    Path("main.cu").write_text(MAIN)
    compile_cuda("main.cu", "--no-compress", "-gencode=arch=compute_90a,code=compute_90a")
    libraries = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lestoc_simulated_runtime"]
    subprocess.run([COMPILER, "best.o", *libraries, "-o", "main"], check=True)
    assert subprocess.check_output(["./main", *sizes], env=environment()).startswith(b"right")


@pytest.mark.full
@pytest.mark.parametrize(
    "problem",
    [
        "--m=4096 --n=4096 --k=4096",
        "--m=16 --n=4097 --k=4099 --A=f16:column --B=f16:column --D=f16:row",
        "--m=4099 --n=72 --k=4099 --B=bf16:row --D=f32:column --batch_count=2",
        "--m=300 --n=301 --k=4096 --compute-capability=86",
    ],
)
def test_every_kernels_config_compiles(problem):
    flags = ["--mode=dry_run", *problem.split()]
    names = columns(rows(*flags), "Operation")
    Path("all.csv").write_text("kernel,batch_count\n" + "".join(f"{name},\n" for name in names))
    run(*flags, "--problems=all.csv", "--config-output=best.cu")
    assert Path("best.cu").read_text().count("launch_gemm<config>") == len(names)
    compile_cuda("best.cu")
