"""Arrays in .npy, .npz, .safetensors and MXNet .params files."""

import os
import sys
from collections import UserDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple, TypeAlias

from . import _core
from ._core import Array, DType, asarray
from ._typing import Operand

__all__ = ["ArrayFile", "StoredArray", "load", "open_file", "save", "save_bytes"]

Path: TypeAlias = str | os.PathLike[str] | os.PathLike[bytes]
Source: TypeAlias = Path | bytes | bytearray | memoryview | IO[bytes]
Arrays: TypeAlias = Operand | Mapping[str, Operand] | Sequence[Array]

_NUL = b"\xc0\x80"  # as the library spells it
_NPY_MAGIC = b"\x93NUMPY"
_PIECE_BYTES = 1 << 24


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"names and metadata must be strings, not {type(text).__name__}")
    return text.encode(errors="surrogateescape").replace(b"\0", _NUL)


def decode(text: bytes) -> str:
    return text.replace(_NUL, b"\0").decode(errors="surrogateescape")


class StoredArray(NamedTuple):
    """What a file's header says of an array. One that cannot be loaded has only `refusal`, which says why."""

    dtype: DType | None
    shape: tuple[int, ...] | None
    refusal: str | None
    layout: str | None


class ArrayFile(Mapping[str, Array]):
    """An open file, as `open_file` gives it: a mapping in file order, which loads an array each time it is asked.

    `format` is "npy", "npz", "safetensors" or "params", and `metadata` a dict of strings. Threads may share it.
    """

    def __init__(self, handle: object, device: str | None, /) -> None:
        self._handle: object | None = handle
        self._device = device
        self.format, self._is_scipy, names, metadata = _core.file_contents(handle)
        self._names = {decode(name): name for name in names}
        self.metadata = {decode(key): decode(value) for key, value in metadata}

    def _open_handle(self) -> object:
        if (handle := self._handle) is None:
            raise ValueError("the file is closed")
        return handle

    def describe(self, name: str, /) -> StoredArray:
        """An array's dtype and shape, without reading it."""
        return StoredArray(*_core.file_describe(self._open_handle(), self._names[name]))

    def close(self) -> None:
        """Arrays that were loaded stay valid, mapped ones too."""
        self._handle = None

    def __getitem__(self, name: str) -> Array:
        if not isinstance(name, str):
            raise KeyError(name)
        return _core.file_load(self._open_handle(), encode(name), self._device)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __enter__(self) -> "ArrayFile":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<ArrayFile: {self.format}, {len(self)} array{'' if len(self) == 1 else 's'}>"

    # A mapping's own would load everything.
    __eq__ = object.__eq__
    __hash__ = object.__hash__


class _Refusal(NamedTuple):
    message: str

    def __repr__(self) -> str:
        return f"<cannot be loaded: {self.message}>"


class PartlyLoaded(UserDict[str, Any]):
    """What `load` gives for a file with arrays that cannot be loaded: taking one raises. They stay among the keys, so
    that a loop or a save cannot lose them unseen."""

    def __getitem__(self, name: str) -> Any:
        item = super().__getitem__(name)
        if isinstance(item, _Refusal):
            raise ValueError(item.message)
        return item

    def copy(self) -> "PartlyLoaded":
        return PartlyLoaded(self.data)


def _load_all(file: ArrayFile) -> Mapping[str, Array]:
    loaded: dict[str, Any] = {}
    refusals = []
    for name in file:
        try:
            loaded[name] = file[name]
        except ValueError as error:
            if file.describe(name).refusal is None:
                raise
            refusals.append(str(error))
            loaded[name] = _Refusal(str(error))
    # An archive of nothing but objects opens in NumPy too. A model without one usable weight is the wrong file.
    if refusals and len(refusals) == len(loaded) and file.format != "npz":
        raise ValueError(refusals[0])
    return PartlyLoaded(loaded) if refusals else loaded


class NothingLeftError(EOFError, ValueError):
    """A loop over a file's arrays ends with EOFError, as it does in NumPy."""


def _read_up_to(file: IO[bytes], contents: bytearray, size: int) -> bool:
    """In pieces, since the size is only a header's claim, and a pipe may give less than it is asked for."""
    while len(contents) < size and (piece := file.read(min(size - len(contents), _PIECE_BYTES))):
        contents += piece
    return len(contents) == size


def _read_one(file: IO[bytes]) -> bytearray:
    """All that is left, except that another .npy may follow a .npy."""
    contents = bytearray()
    _read_up_to(file, contents, len(_NPY_MAGIC))
    if not contents:
        raise NothingLeftError("load: the file has no bytes left")
    if contents != _NPY_MAGIC:
        _read_up_to(file, contents, sys.maxsize)
        return contents
    while (size := _core.file_npy_size(contents)) > len(contents) and _read_up_to(file, contents, size):
        pass
    return contents


def open_file(
    source: Source,
    /,
    *,
    device: str | None = None,
    mmap: bool = False,
    max_decompressed_bytes: int | None = None,
    convert_dtypes: bool = False,
) -> ArrayFile:
    """Checks a file's headers and reads no elements, so that its arrays can be listed, and loaded one by one.

    The arguments are those of `load`. Close the result, or use it in a `with` statement.
    """
    path = None
    contents: object = None
    if isinstance(source, (str, os.PathLike)):
        path = os.fsencode(source)
    elif isinstance(source, (bytes, bytearray, memoryview)):
        contents = source
    elif hasattr(source, "read"):
        contents = _read_one(source)
    else:
        raise TypeError(f"the source must be a path, bytes or a binary file, not {type(source).__name__}")
    if max_decompressed_bytes is not None and max_decompressed_bytes < 1:
        raise ValueError(f"max_decompressed_bytes must be at least 1, not {max_decompressed_bytes}")
    return ArrayFile(_core.file_open(path, contents, mmap, max_decompressed_bytes or 0, convert_dtypes), device)


def load(
    source: Source,
    /,
    name: str | None = None,
    *,
    device: str | None = None,
    mmap: bool = False,
    max_decompressed_bytes: int | None = None,
    convert_dtypes: bool = False,
) -> Any:
    """The Array of a .npy file, or a dict in file order for .npz, .safetensors and .params. With `name`, only that one.

    `source` is a path, a file's contents as bytes, or a binary file object; the format is recognised by content.
    Arrays without names are "0", "1", and so on. Dtypes are kept, and pickles are never run. An array that cannot be
    loaded, such as one of strings, raises ValueError when it is taken from the result.

    A file from `scipy.sparse.save_npz` gives its sparse Array, and the path of a model.safetensors.index.json one dict
    of all that it lists.

    A file object is read to the end of a .npy, so the next load gives the next array, and EOFError after the last.

    With `convert_dtypes`, arrays of some dtypes that ndengine lacks load too: 8-bit floats as float16 (F8_E8M0 as
    float32), NumPy's "V2" as the bfloat16 that it saves so, and long doubles rounded to float64.

    With `mmap`, arrays are read-only and lie in the file's own pages, where the format allows. Saving over that file
    with `save` is safe, but no other program may rewrite it in place. An archive that would expand to more than
    `max_decompressed_bytes` (64 GiB) is refused.

    A bad file raises ValueError, naming the file and the cause, and an unknown name KeyError.
    """
    with open_file(
        source, device=device, mmap=mmap, max_decompressed_bytes=max_decompressed_bytes, convert_dtypes=convert_dtypes
    ) as file:
        if name is None and file._is_scipy:
            return _core.file_load(file._open_handle(), None, device)
        if name is None and file.format == "npy":
            name = "0"
        return _load_all(file) if name is None else file[name]


def _choose_format(path: bytes | None, format: str | None) -> str:
    if chosen := _core.file_format_for(path if format is None else os.fsencode(f".{format}")):
        return chosen
    if path is None or format is not None:
        raise ValueError(f"save: the format must be 'npy', 'npz', 'safetensors' or 'params', not {format!r}")
    raise ValueError(f"save: {os.fsdecode(path)}: the extension must be .npy, .npz, .safetensors or .params")


def encode_metadata(metadata: Mapping[str, str] | None) -> tuple[tuple[bytes, ...], tuple[bytes, ...]]:
    return tuple(map(encode, metadata or {})), tuple(map(encode, (metadata or {}).values()))


def write_all(target: IO[bytes], produce: Callable[[], bytes]) -> None:
    if not hasattr(target, "write"):
        raise TypeError(f"save: the target must be a path or a binary file, not {type(target).__name__}")
    unwritten = memoryview(produce())
    while unwritten:  # a raw file may take only a part
        written = target.write(unwritten)
        unwritten = unwritten[len(unwritten) if written is None else written :]


def _save(
    path: bytes | None, arrays: Arrays, format: str | None, metadata: Mapping[str, str] | None, compress: bool
) -> Any:
    format = _choose_format(path, format)
    names = None
    items: Sequence[object] = [arrays]
    if isinstance(arrays, Mapping):
        if format == "npy":
            raise ValueError("save: .npy holds one array and no names; use .npz, .safetensors or .params for a dict")
        names, items = tuple(map(encode, arrays)), list(arrays.values())
    elif isinstance(arrays, (list, tuple)) and format != "npy" and all(hasattr(a, "__dlpack__") for a in arrays):
        items = arrays
    keys, values = encode_metadata(metadata)
    handles = tuple(item if type(item) is Array else asarray(item) for item in items)
    return _core.file_save(path, f".{format}", names, handles, keys, values, compress)


def save(
    target: Path | IO[bytes],
    arrays: Arrays,
    /,
    *,
    format: str | None = None,
    metadata: Mapping[str, str] | None = None,
    compress: bool = False,
) -> None:
    """Waits for an array, a dict of them or a list of unnamed ones, and writes them with their dtypes kept.

    The path's extension chooses among .npy (one array), .npz, .safetensors and .params, unless `format` does; a binary
    file object needs `format`. Only .safetensors takes `metadata`, only .npz `compress`, and only .params
    sparse arrays.

    A path is replaced only once the new file is whole and synced, so a failure or a kill leaves the old one as it was.
    """
    if isinstance(target, (str, os.PathLike)):
        _save(os.fsencode(target), arrays, format, metadata, compress)
    else:
        write_all(target, lambda: _save(None, arrays, format, metadata, compress))


def save_bytes(
    arrays: Arrays, /, format: str, *, metadata: Mapping[str, str] | None = None, compress: bool = False
) -> bytes:
    """What `save` would write in that format: "npy", "npz", "safetensors" or "params". `load` takes it back."""
    saved: bytes = _save(None, arrays, format, metadata, compress)
    return saved
