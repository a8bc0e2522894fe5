import random
import zlib

from harness import write

from shards import checksums


def test_a_file_of_several_pieces_has_the_crc_of_its_bytes():
    data = random.Random(0).randbytes(2_500_000)
    assert checksums.of_file(write("file", data), 7) == f"{len(data) - 7}:{zlib.crc32(data[7:]):08x}"
