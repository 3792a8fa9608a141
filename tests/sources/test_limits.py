"""Files past a limit are refused by a process that has little memory and time."""

import gzip
import subprocess
import sys
import zipfile

import pytest

CHILD = """
import resource, sys
import mlw_plugins.sources.readers.formats, clevercsv, python_calamine
from mlw_plugins import InputError, open_file
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024
before = peak()
for path in sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + 8, -1))
    try:
        open_file(path)
    except InputError as error:
        print(error)
print(peak() - before)
"""


def far_corner(path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active["A1"], book.active["A2"], book.active["XFD1048576"] = "a", 1, "stray"
    book.save(path)


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("a.csv", "w") as member:
        for _ in range(70):
            member.write(b"1,2\n" * 2**20)


FILES = {
    "wide.csv": (lambda path: path.write_text(("x," * 10**6 + "\n") * 3), "100,000 columns"),
    "quoted.csv": (lambda path: path.write_text('"x",' * 10**6), "100,000 columns"),
    "keys.jsonl": (lambda path: path.write_text("".join(f'{{"k{at}": 1}}\n' for at in range(50_000))), "fills only"),
    "deep.json": (lambda path: path.write_text("[" + '{"a":' * 200 + "1" + "}" * 200 + "]"), "32 levels"),
    "cell.csv": (lambda path: path.write_text('a,b\n1,"' + "x" * 2**25 + '"\n'), "16,777,216 letters"),
    "corner.xlsx": (far_corner, "stray cells"),
    "small.csv.gz": (lambda path: path.write_bytes(gzip.compress(b"1,2\n" * 2**22) * 256), "200 times"),
    "small.zip": (zipped, "200 times"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")
@pytest.mark.slow
def test_each_is_refused_within_eight_seconds_and_400_mib(tmp_path):
    pytest.importorskip("python_calamine")
    for name, (write, _) in FILES.items():
        write(tmp_path / name)
    child = subprocess.run(
        [sys.executable, "-c", CHILD, *FILES], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    *messages, mib = child.stdout.splitlines()
    assert [
        (name, cause) for (name, (_, cause)), text in zip(FILES.items(), messages, strict=True) if cause not in text
    ] == []
    assert int(mib) < 400
