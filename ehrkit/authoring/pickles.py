"""Recognising a pickle in a file, without loading it."""

import bz2
import gzip
import io
import lzma
import pickletools
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress

_DECOMPRESSORS: tuple[Callable[[bytes], bytes], ...] = (
    gzip.decompress,
    zlib.decompress,
    bz2.decompress,
    lzma.decompress,
)
_PROTO, _STOP = b"\x80", b"."
_CONVINCING_OPCODES = 4


def holds_pickle(content: bytes) -> bool:
    """Also finds one inside the files of torch.save, joblib.dump and numpy's object arrays."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return any(holds_pickle(archive.read(name)) for name in archive.namelist())
    if content.startswith(b"\x93NUMPY"):
        return b"'|O'" in content.partition(b"}")[0]
    for decompress in _DECOMPRESSORS:
        with suppress(OSError, EOFError, ValueError, zlib.error, lzma.LZMAError):
            if inner := decompress(content):
                return holds_pickle(inner)
    return _is_pickle(content)


def _is_pickle(content: bytes) -> bool:
    if not (content.startswith(_PROTO) or content.endswith(_STOP)):
        return False
    opcodes = []
    # joblib puts raw arrays between the opcodes, so a pickle need not parse to its end.
    with suppress(ValueError):
        for opcode, _, position in pickletools.genops(content):
            opcodes.append((opcode.name, position))
    return len(opcodes) >= _CONVINCING_OPCODES and (
        opcodes[0][0] == "PROTO" or opcodes[-1] == ("STOP", len(content) - 1)
    )
