"""The shared libraries export their public names, and nothing else."""

import re

from commands import BUILD, ROOT, run


def exports(library):
    lines = run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    return {line.split(" ", 2)[2] for line in lines}


def code_of(*headers):
    return re.sub(r"//.*", "", "".join(header.read_text() for header in headers))


def public_cpp_names():
    """Each function marked ESTOC_API, and each class so marked, with the words of its body."""
    code = code_of(*(ROOT / "include/estoc").rglob("*.hpp"))
    functions = set(
        re.findall(r"^(?:\[\[\w+\]\] )?ESTOC_API [^(;]*?(\w+|operator\S+?)\(", code, re.M)
    )
    classes = re.findall(r"^(?:class|struct) ESTOC_API (\w+)(.*?)^};", code, re.M | re.S)
    members = {(name, word) for name, body in classes for word in [name, *re.findall(r"\w+", body)]}
    return {(name,) for name in functions}, members


def test_library_exports_what_the_headers_declare():
    names = exports(BUILD / "lib/libestoc.so")
    c_header = re.sub(
        r"static inline.*?\n}", "", code_of(ROOT / "include/estoc/estoc.h"), flags=re.S
    )
    c_names = set(re.findall(r"\b(estoc_\w+)\(", c_header))
    assert {name for name in names if "::" not in name} == c_names

    functions, members = public_cpp_names()
    found = set()
    for name in names - c_names:
        match = re.match(
            r"(\w+ (?:name )?for )?estoc::(?:sim::|expr::|linalg::)?((?:\w+::)*)~?(\w+)", name
        )
        assert match, name
        is_class, scope, last = match.groups()
        path = (*scope.split("::")[:-1], last)
        assert (path * 2 if is_class else path) in functions | members, name
        found.add(path)
    assert functions <= found


def test_python_module_exports_only_its_entry():
    [module] = BUILD.glob("python/estoc/_native*.so")
    assert exports(module) == {"PyInit__native"}


def test_blas_shim_exports_only_fortrans_names():
    routines = ["gemm", "symm", "syrk", "syr2k", "trmm", "trsm"]
    wanted = {f"{prefix}{name}_" for prefix in "sdcz" for name in routines}
    wanted |= {f"{prefix}{name}_" for prefix in "cz" for name in ["hemm", "herk", "her2k"]}
    assert exports(BUILD / "lib/libestoc_blas.so") == wanted


def test_simulated_runtime_exports_only_cudas_names():
    names = exports(BUILD / "lib/libestoc_simulated_runtime.so")
    assert {"cudaMalloc", "__cudaLaunchKernel"} <= names
    assert [name for name in names if not re.fullmatch(r"(__)?cuda\w+", name)] == []
