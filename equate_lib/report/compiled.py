"""Compiled templates, kept because compiling takes longer than filling."""

import hashlib
import sys
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket, BytecodeCache, FileSystemBytecodeCache

from equate_lib import bundled


class CompiledTemplates(BytecodeCache):
    """In memory, by each template's file and content.

    The built-in ones also go where Python keeps this package's own compiled code, if it may.
    """

    def __init__(self) -> None:
        self._compiled: dict[str, bytes] = {}
        self._disk = FileSystemBytecodeCache(str(Path(cache_from_source(__file__)).parent))
        self._built_in: set[str] = set()
        # The compiled code also depends on Jinja, and on how render.py sets it up.
        set_up = Path(__file__).with_name("render.py").read_bytes()
        self._compiler = jinja2.__version__ + hashlib.sha256(set_up).hexdigest()

    def get_cache_key(self, name: str, filename: str | None = None) -> str:
        key = super().get_cache_key(name, filename)
        if filename and Path(filename).is_relative_to(bundled.TEMPLATES):
            self._built_in.add(key)
        return key

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(self._compiler + source)

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._compiled.get(bucket.key, b""))
        if bucket.code is None and bucket.key in self._built_in:
            try:
                self._disk.load_bytecode(bucket)
            except Exception:  # however a file is damaged, compiling afresh mends it
                bucket.reset()
            if bucket.code is not None:
                self._compiled[bucket.key] = bucket.bytecode_to_string()

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._compiled[bucket.key] = bucket.bytecode_to_string()
        if bucket.key in self._built_in and not sys.dont_write_bytecode:
            with suppress(OSError):
                self._disk.dump_bytecode(bucket)
