"""Problem files, as people and spreadsheets write them."""

from pathlib import Path

import pytest

from program import columns, planned, read_csv, refusal, rows, run


def problems(contents, *flags):
    Path("p.csv").write_bytes(contents.encode())
    return columns(planned("--problems", "p.csv", *flags), "m", "n", "k", "alpha")


@pytest.mark.parametrize(
    "contents",
    [
        "m,n,k,alpha\n4096,72,8,0.5\n16,50257,64,-1\n",
        "\ufeffm,n,k,alpha\r\n4096,72,8,0.5\r\n16,50257,64,-1",
        "m,n,k,alpha\r4096,72,8,0.5\r16,50257,64,-1\r",
        "sep=;\nm;n;k;alpha\n4.096;72;8;0,5\n16;50.257;64;-1\n",
        "M\tN\tK\tAlpha\n4 096\t72\t8\t.5\n16\t50\u00a0257\t64\t\u22121\n",
        "m  n  k  alpha\n4096  72  8  0.5\n16  50257  64  -1\n",
        '"m","n","k","alpha"\n"4,096","72","8","0.5"\n"16","50,257","64","-1"\n',
        "Our shapes\n,,,\n m , n , k , alpha,\n\n4096, 72, 8, 0.5,\n# wide\n16,50257,64,-1\n,,,\n",
        "m,n,k,alpha\n4.096E+03,72.0,+8,5e-1\n16,50257.00,64,-1.0\n",
        'name,alpha,k,n,m\n"a,""b\n",0.5,8,72,4096\nd,-1,64,50257,16\nTotal,-0.5,72,50329,4112\n',
        "```csv\nm,n,k,alpha\n4096,72,8,0.5\n16,50257,64,-1\n```\n",
        "| m | n | k | alpha |\n|---|--:|:-:|---|\n| 4096 | 72 | 8 | 0.5 |\n|16|50257|64|-1|\n",
        "| m | n | k | alpha |\n|-|-|:-|-|\n| 4096 | 72 | 8 | 0.5 |\n|16|50257|64|-1|\n",
        "m n k alpha\n= = = =====\n4096 72 8 0.5\n16 50257 64 -1\n",
        "m,n,k,alpha\n4096,72,8,0.5\nm,n,k,alpha\n16,50257,64,-1\n",
    ],
)
def test_ordinary_forms_give_the_same_problems(contents):
    assert problems(contents) == ["4096 72 8 0.5", "16 50257 64 -1"]


def test_flags_fill_in_what_rows_leave_out_and_cells_may_sweep():
    assert problems("m,n,alpha\n8:16:8,1,\n2,3,4\n", "--k=7", "--alpha=9") == [
        "8 1 7 9",
        "16 1 7 9",
        "2 3 7 4",
    ]


def test_a_misspelt_column_is_named():
    Path("p.csv").write_text("m,n,k,alpa\n1,2,3,4\n")
    said = run("--mode=enumerate", "--problems=p.csv").stderr
    assert "the column 'alpa' is not read; did you mean alpha?" in said


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "p.csv is empty"),
        (b"1,2,3\n", "there is no header"),
        (b"m,n,k\n", "no problem below its header"),
        (b"m,n\n1,2\n", "line 1: the header has no column k"),
        (b"m,n,k,M\n1,2,3,4\n", "two columns give m"),
        (b"m,n,k\n1,2,3\n\n1,,3\n", "line 4: n is empty"),
        (b"m,n,k\n1,2,3.5\n", "line 2: k is '3.5'"),
        (b"m,n,k\n1.000,2,3\n", "line 2: m is '1.000', which may be 1000 or 1"),
        (b"m,n,k\n4,096,2,3\n", "line 2: the row has 4 cells and the header has 3"),
        (b'm,n,k\n"1,2,3\n', "line 2: a quote is never closed"),
        (b"m,n,k\n1,2,\xff\n", "line 2: k is '\ufffd'"),
        ("m,n,k\n1,2,3\n".encode("utf-16"), "save it as UTF-8"),
        (b"m,n,k\n1:60000,1,1\n1:60000,1,1\n", "the sweep has 120000 problems"),
    ],
)
def test_bad_files_are_refused_with_the_line_and_the_cause(contents, message):
    Path("p.csv").write_bytes(contents)
    assert message in refusal("--problems=p.csv")


def test_a_report_serves_as_a_problem_file():
    run("--mode=dry_run", "--m=8,16", "--A=f16:column", "--tags=#run:1", "--output=first")
    assert len(read_csv("first.gemm.csv")) > 2
    table = planned("--problems=first.gemm.csv")
    assert columns(table, "m", "A") == ["8 f16:column", "16 f16:column"]


def test_a_testlist_names_each_rows_kernel_exactly():
    Path("p.csv").write_text("op,m,n,k\ngemm_128x256x64_2x1_cooperative,4096,4096,4096\n")
    table = rows("--mode=dry_run", "--testlist-file=p.csv")
    assert columns(table, "Operation") == ["gemm_128x256x64_2x1_cooperative"]
