"""symbols/lookup on ELF files, against llvm-symbolizer and against lines marked in the source."""

import os
import random
import re
import shutil
import struct
import sys

import pytest

from support.binaries import addresses_in, build_id, llvm_frames, output, section
from support.client import Client, RpcError
from support.tools import DIAGHOST, PROGRAMS, ROOT, compile_c, conda_tool, marked_lines, require, run_cli

SOURCE = PROGRAMS / "symbols/nested.cpp"
CHAIN = [marked_lines(SOURCE, f"// {mark}")[0] for mark in ("WEIGH", "PACK", "CHECKOUT")]


def lookup(host, path, address):
    return host.call("symbols/lookup", path=path, address=hex(address))


def deepest(host, path, addresses):
    return max((lookup(host, path, address)["frames"] for address in addresses), key=len)


def assert_whole_chain(host, path, addresses):
    frames = deepest(host, path, addresses)
    assert [frame["name"].split("(")[0] for frame in frames] == ["shop::Cart::weigh", "shop::pack", "shop::checkout"]
    assert [frame["line"] for frame in frames] == CHAIN
    assert all(frame["file"].endswith("/nested.cpp") for frame in frames)


def build(folder, *flags, compiler="g++", name="app"):
    program = compile_c(SOURCE, folder, *flags, compiler=require(compiler), name=name)
    return program, addresses_in(program, "checkout")


def split_off(program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    output("objcopy", "--only-keep-debug", program, debug_file)
    output("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-gdwarf-4"), ("g++", "-gdwarf-5 -gdwarf64"), ("g++", "-flto"), ("g++", "-no-pie -gz=zlib"),
    ("g++", "-gz=zlib-gnu"), ("g++", "-Wl,--compress-debug-sections=zstd"), ("clang++", "-gdwarf-4"),
    ("clang++", "-gdwarf-5 -ffunction-sections"), ("clang++", "-fuse-ld=lld -ffunction-sections -Wl,--gc-sections"),
])
def test_inline_chain(host, tmp_path, compiler, flags):
    assert_whole_chain(host, *build(tmp_path, *flags.split(), compiler=compiler))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("prefix", [None, "./package"])
def test_paths_of_a_build_outside_the_source(host, tmp_path, compiler, version, prefix):
    for folder in ("build", "source"):
        (tmp_path / folder).mkdir()
    shutil.copy(SOURCE, tmp_path / "source")
    (tmp_path / "build/all.cpp").write_text('#include "nested.cpp"\n')
    output(compiler, "-O2", f"-gdwarf-{version}", f"-fdebug-prefix-map={tmp_path}={prefix or tmp_path}", "-I../source",
           "all.cpp", cwd=tmp_path / "build")
    frames = deepest(host, tmp_path / "build/a.out", addresses_in(tmp_path / "build/a.out", "checkout"))
    assert {frame["file"] for frame in frames} == {os.path.normpath(f"{prefix or tmp_path}/source/nested.cpp")}


def test_a_lambda_is_named_after_its_function(host, tmp_path):
    program, _ = build(tmp_path)
    name = deepest(host, program, addresses_in(program, "UliE"))[-1]["name"]
    assert re.fullmatch(r"main::\{lambda.*\}::operator\(\).*", name)


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug"])
@pytest.mark.parametrize("id_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_debug_link_must_be_of_the_same_build(host, tmp_path, place, id_flag):
    program, addresses = build(tmp_path, id_flag)
    split_off(program, tmp_path / place)
    assert_whole_chain(host, program, addresses)

    other, _ = build(tmp_path, id_flag, "-O1", name="other")
    split_off(other, tmp_path / place)
    result = lookup(host, program, addresses[0])
    assert result["frames"] == [] and "stripped" in result["reason"]


def test_debug_file_by_build_id_with_dwz(tmp_path):
    program, addresses = build(tmp_path)
    twin, _ = build(tmp_path, "-O1", name="twin")
    output("dwz", "-m", tmp_path / "shared.dwz", program, twin)
    split_off(program, tmp_path / f"store/.build-id/{build_id(program)[:2]}/{build_id(program)[2:]}.debug")
    with Client(DIAGHOST, tmp_path, env={**os.environ, "DIAGHOST_SYMBOL_PATH": str(tmp_path / "store")}) as client:
        assert_whole_chain(client, program, addresses)
        (tmp_path / "shared.dwz").unlink()
        assert deepest(client, program, addresses)[-1]["name"] == "shop::checkout(int)"


def test_without_debug_information(host, tmp_path):
    program, addresses = build(tmp_path, "-g0")
    result = lookup(host, program, addresses[0])
    assert result["frames"] == [{"name": "shop::checkout(int)", "file": None, "line": None}]
    assert "-g" in result["reason"]


@pytest.mark.parametrize("flags", ["", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld"])
def test_plt_stubs(host, tmp_path, flags):
    program = compile_c(PROGRAMS / "symbols/spin.c", tmp_path, *flags.split())
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", output("objdump", "-d", program), re.M)
    assert "qsort@plt" in [name for _, name in stubs]
    for address, name in stubs:
        assert lookup(host, program, int(address, 16))["frames"][0]["name"] == name


def test_go_keeps_names_and_lines_when_stripped(host, tmp_path):
    (tmp_path / "main.go").write_text("package main\n\nfunc main() {\n\tprintln(1)\n}\n")
    output("go", "build", "-o", "app", "main.go", cwd=tmp_path)
    address = addresses_in(tmp_path / "app", "main.main")[0]
    output("strip", "-o", tmp_path / "stripped", tmp_path / "app")
    for name in ("app", "stripped"):
        assert lookup(host, tmp_path / name, address)["frames"] == [
            {"name": "main.main", "file": str(tmp_path / "main.go"), "line": 3}]


def test_rust(host, tmp_path):
    (tmp_path / "shop.rs").write_text("#[inline(never)]\nfn checkout() { println!(); }\nfn main() { checkout() }\n")
    output("rustc", "-O", "-g", "shop.rs", cwd=tmp_path)
    frame = lookup(host, tmp_path / "shop", addresses_in(tmp_path / "shop", "checkout")[0])["frames"][-1]
    assert (frame["name"], frame["line"]) == ("shop::checkout", 2)


def sample_with_llvm(path, count):
    """Random addresses of a file with its debug package, and the lines of each."""
    start, _, size = section(path, ".text")
    addresses = random.Random(1).sample(range(start, start + size), count)
    known = {address: [frame["Line"] for frame in frames]
             for address, frames in zip(addresses, llvm_frames(path, addresses)) if frames[0]["Line"]}
    if len(known) < count / 2:
        pytest.skip(f"the debug package of {path} is not installed")
    return known


LIBC = output("cc", "-print-file-name=libc.so.6").strip()


@pytest.mark.parametrize("path", [LIBC, sys.executable])
def test_system_binaries_agree_with_llvm(host, path):
    for address, lines in sample_with_llvm(path, 4).items():
        assert [frame["line"] for frame in lookup(host, path, address)["frames"]] == lines


@pytest.mark.slow
@pytest.mark.parametrize("libdwarf, linker", [("system", "lld"), ("current", "bfd")])
def test_both_versions_of_libdwarf(tmp_path, libdwarf, linker):
    """Thousands of addresses against LLVM, and the unwinder's own tests."""
    libraries = output("pkg-config", "--cflags", "--libs", "gio-unix-2.0", "libelf", "libzstd").split()
    flags = ["-D_GNU_SOURCE", f"-I{ROOT}", *libraries, "-ldwarf", "-liberty", "-ldeflate", "-lm"]
    if libdwarf == "current":
        prefix = conda_tool("libdwarf-2", "libdwarf-dev>=2")
        (tmp_path / "include").mkdir()
        for header in ("dwarf.h", "libdwarf.h"):
            shutil.copy(prefix / "include" / header, tmp_path / "include")
        for library in (prefix / "lib").glob("libdwarf.so*"):
            shutil.copy(library, tmp_path)
        flags = [f"-I{tmp_path}/include", f"-L{tmp_path}", f"-Wl,-rpath,{tmp_path}", *flags]

    sources = [*(ROOT / "symbols").rglob("*.c"), *(ROOT / "base").glob("*.c")]
    output("cc", "-c", *sources, *flags, cwd=tmp_path)
    for name, source in (("lookup", PROGRAMS / "symbols/lookup.c"), ("unwind", ROOT / "tests/unit/test-unwind.c")):
        output("cc", "-O2", "-g", f"-fuse-ld={linker}", source, *tmp_path.glob("*.o"), *flags, "-o", tmp_path / name)
    assert ("libdwarf.so.2" in output("ldd", tmp_path / "lookup")) or libdwarf == "system"

    output(str(tmp_path / "unwind"))
    for path in (LIBC, sys.executable):
        expected = sample_with_llvm(path, 3000)
        lines = output(str(tmp_path / "lookup"), path, input="".join(f"{address:x}\n" for address in expected))
        assert [list(map(int, line.split())) for line in lines.splitlines()] == list(expected.values())


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_damaged_files_never_end_the_host(tmp_path, compiler):
    program, addresses = build(tmp_path, "-ffunction-sections", compiler=compiler)
    data, rng = program.read_bytes(), random.Random(2)
    copies = [data[:size] for size in range(0, len(data), 1499)]
    copies += [data.replace(name, b".no" + name[3:]) for name in set(re.findall(rb"\.debug_\w+", data))]
    for name in (".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists", ".symtab"):
        _, offset, size = section(program, name)
        for at in [*range(12), *rng.sample(range(size), 12)]:
            copies.append(data[:offset + at] + bytes([rng.randrange(256)]) + data[offset + at + 1:])

    # Each section in turn is cut short, or misplaced. Without a base, a unit depends on its table's header.
    base = re.search(r"<(\w+)> +DW_AT_str_offsets_base", output("readelf", "--debug-dump=info", program))
    at = section(program, ".debug_info")[1] + int(base[1], 16) if base else len(data)
    for name in set(re.findall(r"\.debug_\w+", output("readelf", "-SW", program))):
        _, offset, size = section(program, name)
        copies += [whole.replace(struct.pack("<QQ", offset, size), struct.pack("<QQ", *place))
                   for whole in (data, data[:at] + bytes(4) + data[at + 4:])
                   for place in ((offset, 3), (offset + 1, size))]

    # Debian's libdwarf leaks a little when it gives up on a unit.
    with Client(DIAGHOST, tmp_path, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}) as client:
        for copy in copies:
            (tmp_path / "damaged").write_bytes(copy)
            try:
                lookup(client, tmp_path / "damaged", addresses[3])
            except RpcError as error:
                assert error.kind == "badFile"
        assert_whole_chain(client, program, addresses)


def test_wrong_requests(host, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert host.fails("symbols/lookup", path=SOURCE, address="0x10").kind == "badFile"
    assert host.fails("symbols/lookup", path=LIBC, address="ten").code == -32602
    assert host.fails("symbols/lookup", path=LIBC).code == -32602
    for name in ("absent", "pipe"):
        assert name in host.fails("symbols/lookup", path=tmp_path / name, address="0x10").message
    assert lookup(host, LIBC, 2**64 - 1)["frames"] == []


def test_command(tmp_path):
    program, addresses = build(tmp_path)
    assert f"{tmp_path}/nested.cpp:" in run_cli("symbols", "lookup", "app", hex(addresses[0]), cwd=tmp_path).stdout
    assert "--help" in run_cli("symbols", status=2).stderr
