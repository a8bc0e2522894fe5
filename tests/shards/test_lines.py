import bz2
import codecs
import gzip
import lzma
import os
import random
import tracemalloc
from pathlib import Path

import pytest
import zstandard
from harness import write

from shards import InputError, streams
from shards.lines import MAX_LINE, lines

TEXT = "ein mann ||| a man\nzwei große hunde ||| two big dogs\n"
PACKERS = {"gz": gzip.compress, "zst": zstandard.compress, "bz2": bz2.compress, "xz": lzma.compress}


def read(content, *encoding):
    return [line.decode() for line in lines(write("file", content), *encoding)]


@pytest.mark.parametrize("suffix", PACKERS)
def test_compression_is_known_by_content_with_any_number_of_members(suffix):
    data = TEXT.encode()
    assert read(PACKERS[suffix](data[:9]) + PACKERS[suffix](b"") + PACKERS[suffix](data[9:])) == TEXT.splitlines()


def test_zstd_with_a_long_window_and_a_skippable_frame():
    packer = zstandard.ZstdCompressor(
        compression_params=zstandard.ZstdCompressionParameters(window_log=30)
    ).compressobj()
    assert read(b"\x50\x2a\x4d\x18\x01\0\0\0x" + packer.compress(TEXT.encode()) + packer.flush()) == TEXT.splitlines()


@pytest.mark.parametrize("suffix", [*PACKERS, "txt"])
@pytest.mark.parametrize("seed", range(2))
def test_what_is_written_reads_back(suffix, seed):
    pick = random.Random(seed)
    wanted = ["".join(pick.choices("ab ü\u2028\x85\f\xa0語", k=pick.randrange(3000))) for _ in range(150)]
    streams.write(f"file.{suffix}", "".join(f"{line}\n" for line in wanted).encode())
    assert [line.decode() for line in lines(f"file.{suffix}")] == wanted
    assert suffix == "txt" or Path(f"file.{suffix}").read_bytes()[:2] == PACKERS[suffix](b"")[:2]


@pytest.mark.parametrize("suffix", PACKERS)
def test_truncated_or_corrupt_data_is_never_a_shorter_text(suffix):
    streams.write(f"whole.{suffix}", TEXT.encode() * 40)
    packed = Path(f"whole.{suffix}").read_bytes()
    for broken in [
        *(packed[:end] for end in range(len(packed))),
        packed + b"junk" * 9,
        packed[:30] + b"\7" * 4 + packed[34:],
    ]:
        with pytest.raises(InputError, match=r"file.*(truncated|corrupt|line \d)"):
            list(lines(write(f"file.{suffix}", broken)))


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_later_member_with_a_damaged_start_is_never_passed_over(suffix):
    member = PACKERS[suffix](TEXT.encode())
    with pytest.raises(InputError, match=r"file.*(truncated|corrupt)"):
        read(member + b"\1" + member[1:])


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_data_of_several_chunks_reads_back(suffix):
    data = random.Random(0).randbytes(2 * streams.CHUNK)
    assert b"".join(streams.chunks(write("file", PACKERS[suffix](data) * 2))) == data * 2


@pytest.mark.parametrize(("encoding", "bad"), [("utf-16-be", b"\xd8\0\0a"), ("cp1252", b"\x81"), ("utf-8", b"\xff")])
def test_a_bad_byte_beyond_the_first_chunk_is_refused_with_its_line(encoding, bad):
    with pytest.raises(InputError, match="file, line 40001: bytes that are not"):
        read("groß\n".encode(encoding) * 40000 + bad, encoding)


def test_a_wrong_suffix_does_not_make_short_text_a_truncated_archive():
    assert list(lines(write("file.gz", "a 1"))) == [b"a 1"]
    assert read("") == []


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT[:-1],
        "".join(f"\ufeff{line}\n" for line in TEXT.splitlines()),
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        gzip.compress(TEXT.encode("utf-16")) + bytes(40),
    ],
)
def test_ordinary_forms_read_as_the_clean_file(content):
    assert read(content) == TEXT.splitlines()


def test_cr_line_ends_with_a_last_lf():
    assert read("a\rb\rc\r\n") == ["a", "b", "c"]


def test_crlf_across_the_end_of_a_chunk():
    assert read("a" * (streams.CHUNK - 1) + "\r\nb\r\n") == ["a" * (streams.CHUNK - 1), "b"]


def test_odd_line_breaks_stay_inside_their_line():
    assert read("a\rb\u2028c\x85d\fe\nf\n") == ["a\rb\u2028c\x85d\fe", "f"]


def test_other_encodings_must_be_named():
    with pytest.raises(InputError, match=r"file, line 2: .*--encoding"):
        read(TEXT.encode("latin-1"))
    assert read(TEXT.encode("latin-1"), "latin-1") == TEXT.splitlines()
    with pytest.raises(InputError, match="line 2"):
        read(TEXT.encode("latin-1"), "ascii")
    with pytest.raises(InputError, match="unknown encoding"):
        read(TEXT, "klingon")
    with pytest.raises(InputError, match=r"line 1: .*UTF-16"):
        read(TEXT.encode("utf-16-le"))


def test_utf8_is_checked_as_python_checks_it():
    pick = random.Random(1)
    for _ in range(1500):
        data = b"x" * pick.randrange(1, 70) + bytes(
            pick.choices(b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xed\xf0\xf4\xf5", k=pick.randrange(5))
        )
        try:
            wanted = [data.decode()]
        except UnicodeDecodeError:
            with pytest.raises(InputError):
                read(data)
        else:
            assert read(data) == wanted


@pytest.mark.parametrize("suffix", ["gz", "zst"])
def test_an_endless_line_is_refused_in_bounded_memory(suffix):
    bomb = PACKERS[suffix](b"fine\n" + b"a" * 120 * MAX_LINE)
    tracemalloc.start()
    with pytest.raises(InputError, match=r"line 2: .*limit"):
        read(bomb)
    assert tracemalloc.get_traced_memory()[1] < 80 * MAX_LINE
    tracemalloc.stop()


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode_also_while_it_is_written(mode):
    Path(write("file", "old")).chmod(mode)
    with streams.replacing("file") as file:
        file.write(b"new")
        assert os.fstat(file.fileno()).st_mode & 0o777 == mode
    assert (Path("file").read_text(), Path("file").stat().st_mode & 0o777) == ("new", mode)


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    write("file", "old")
    with pytest.raises(KeyError), streams.writing("file") as put:
        put(b"new")
        raise KeyError
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("file", "old")]


def test_a_file_with_cr_line_ends_may_be_longer_than_the_longest_line():
    assert read(("a" * 999 + "\r") * 1200) == ["a" * 999] * 1200
