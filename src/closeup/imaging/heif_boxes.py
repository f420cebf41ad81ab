"""The items of a HEIF file (ISO/IEC 23008-12): their bytes, properties and references."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass
class Item:
    """A coded picture, or one derived from others."""

    kind: bytes = b""
    extents: list[memoryview] = field(default_factory=list)
    properties: list[tuple[bytes, bytes]] = field(default_factory=list)  # in the order they apply
    parts: list[Item] = field(default_factory=list)  # what it is derived from
    auxiliaries: list[Item] = field(default_factory=list)  # alpha, depth, gain maps
    premultiplied: bool = False

    def find(self, name: bytes, starts: bytes | tuple[bytes, ...] = b"") -> bytes:
        """The first property of that name whose content starts so; empty if there is none."""
        found = (body for kind, body in self.properties if kind == name)
        return next((body for body in found if body.startswith(starts)), b"")


class _Fields(io.BytesIO):
    """Big-endian numbers, read in turn."""

    def number(self, size: int) -> int:
        if len(data := self.read(size)) < size:
            raise EOFError
        return int.from_bytes(data)


def primary_item(content: bytes) -> Item:
    """The picture that a viewer shows. Damage raises KeyError, IndexError or EOFError."""
    whole = memoryview(content)
    meta = dict(_boxes(next(body for kind, body in _boxes(whole) if kind == b"meta")[4:]))
    items: dict[int, Item] = {}
    for _, entry in _boxes(meta[b"iinf"][8 if meta[b"iinf"][0] else 6 :]):
        end = 8 if entry[0] > 2 else 6
        items[int.from_bytes(entry[4:end])] = Item(bytes(entry[end + 2 : end + 6]))
    _locate(items, meta[b"iloc"], (whole, meta.get(b"idat", whole[:0])))
    _associate(items, meta[b"iprp"])
    if b"iref" in meta:
        _refer(items, meta[b"iref"])
    return items[int.from_bytes(meta[b"pitm"][4:])]


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while len(data) >= 8:
        size, header = int.from_bytes(data[:4]) or len(data), 8
        if size == 1:
            size, header = int.from_bytes(data[8:16]), 16
        if not header <= size <= len(data):
            raise EOFError
        yield bytes(data[4:8]), data[header:size]
        data = data[size:]


def _locate(items: dict[int, Item], box: memoryview, stores: tuple[memoryview, ...]) -> None:
    read, version = _Fields(box[6:]).number, box[0]
    (offset_size, length_size), (base_size, index_size) = divmod(box[4], 16), divmod(box[5], 16)
    id_size = 4 if version == 2 else 2
    for _ in range(read(id_size)):
        item, method = items.get(read(id_size), Item()), read(2) & 15 if version else 0
        read(2)  # Another file's number, which is never followed.
        base, count = read(base_size), read(2)
        for _ in range(count if length_size else 1):
            read(index_size if version else 0)
            start, length = base + read(offset_size), read(length_size)
            extent = stores[method][start : start + length if length else None]
            if len(extent) < length and item.kind == b"hvc1":
                raise EOFError
            item.extents.append(extent)


def _associate(items: dict[int, Item], box: memoryview) -> None:
    properties = [(kind, bytes(body)) for kind, body in _boxes(dict(_boxes(box))[b"ipco"])]
    for table in (body for kind, body in _boxes(box) if kind == b"ipma"):
        read, index_size = _Fields(table[4:]).number, 1 + (table[3] & 1)
        for _ in range(read(4)):
            item = items.get(read(4 if table[0] else 2), Item())
            # An index counts from 1, and its top bit only says that the property is essential.
            indices = [read(index_size) % 2 ** (8 * index_size - 1) for _ in range(read(1))]
            item.properties += [properties[index - 1] for index in indices if index]


def _refer(items: dict[int, Item], box: memoryview) -> None:
    id_size = 4 if box[0] else 2
    for kind, body in _boxes(box[4:]):
        read = _Fields(body).number
        item = items.get(read(id_size), Item())
        others = [items.get(read(id_size), Item()) for _ in range(read(2))]
        if kind == b"dimg":
            item.parts += others
        elif kind == b"prem":
            item.premultiplied = True
        elif kind == b"auxl":
            for other in others:
                other.auxiliaries.append(item)
