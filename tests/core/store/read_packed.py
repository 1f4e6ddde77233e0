"""Unpacks .ctz files by docs/reference/packed.md alone, and shares no code with calltree.

It also works out every label, spine and table of threads from the plain bytes, and compares. A
file of several parts gives their plain files one after the other, and not their merge.

usage: read_packed.py PACKED PLAIN [PACKED PLAIN]...
"""

import struct
import sys
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

PLAIN_HEADER = b"DFTCGRP2" + struct.pack("<II", 2, 0)
PAYLOAD_SIZES = [4, 8, 8, 8, 1]
(ITEMS, COUNTS, IDS, PID, TID, HOST, NODE_COUNT, FIRST_START,
 LEVEL, START, CHILD_COUNT, NEAR_ID, NEAR_PARENT, NEAR_CHILDREN) = range(14)
HEAD, NODES, SPINE, THREADS, INDEX = range(5)
APART = 4
MARK, SUMMARY = 2, 4
LARGEST = 2**64 - 1


def require(condition: bool, what: str) -> None:
    if not condition:
        raise ValueError(f"this does not hold: {what}")


def wrap(number: int, size: int = 8) -> int:
    return number & ((1 << 8 * size) - 1)


def integer(number: int, size: int) -> bytes:
    return wrap(number, size).to_bytes(size, "little")


def id_list(ids: list[int]) -> bytes:
    return integer(len(ids), 4) + b"".join(integer(one, 8) for one in ids)


class Stream:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def left(self) -> int:
        return len(self.data) - self.at

    def take(self, size: int) -> bytes:
        require(size <= self.left(), "the bytes suffice")
        self.at += size
        return self.data[self.at - size:self.at]

    def fixed(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            number |= (byte & 127) << shift
            if byte < 128:
                break
        require(byte < 128 and number < 2**64, "a varint fits in 64 bits")
        return number

    def signed(self) -> int:
        number = self.varint()
        return -(number + 1) // 2 if number % 2 else number // 2


@dataclass
class Column:
    coding: int
    factor: int
    stream: Stream
    total: int = 0

    def next(self) -> int:
        number = self.stream.varint() if self.coding == 0 else self.stream.signed()
        self.total += number
        return wrap((self.total if self.coding == 2 else number) * self.factor)


@dataclass
class Shape:
    name: int
    category: int
    step_column: int
    start_column: int
    end_column: int
    args: list[tuple[int, int, int]]


@dataclass
class Node:
    id: int = 0
    parent: int = 0
    level: int = 0
    start: int = 0
    end: int = 0


def read_shapes(body: Stream) -> list[Shape]:
    shapes = []
    name = 0
    for _ in range(body.varint()):
        name += body.signed()
        shape = Shape(name, body.varint(), body.varint(), body.varint(), body.varint(), [])
        key = 0
        for _ in range(body.varint()):
            key += body.signed()
            shape.args.append((key, body.varint(), body.varint()))
        shapes.append(shape)
    return shapes


class Block:
    def __init__(self, body: Stream, args: Stream) -> None:
        codings = [(body.varint(), body.varint()) for _ in range(body.varint())]
        require(14 <= len(codings) <= 65536, "there are 14 to 65,536 columns")
        require(all(coding in (0, 1, 2, 4, 5, 6) for coding, _ in codings), "each coding is known")
        sizes = [body.varint() for _ in codings]
        self.shapes = read_shapes(body)
        self.columns = [
            Column(coding % APART, factor, Stream((args if coding >= APART else body).take(size)))
            for (coding, factor), size in zip(codings, sizes)]
        require(not args.left(), "the columns fill the arg stream")
        self.text = body
        self.reset(0)

    def reset(self, time: int) -> None:
        self.waiting: list[Node] = []
        self.last = Node(start=time, end=time)
        self.highest = 0
        self.count = 0

    def next(self, column: int) -> int:
        return self.columns[column].next()

    def take_children(self, parent: int) -> list[Node]:
        taken = []
        while self.waiting and self.waiting[-1].parent == parent:
            taken.append(self.waiting.pop())
        return taken[::-1]

    def stored_node(self, shape: Shape, step: int) -> tuple[Node, list[int]]:
        node = Node(level=wrap(self.next(LEVEL), 4))
        node.start = wrap(self.last.start + self.next(START))
        child_count = self.next(CHILD_COUNT)
        if step == 0:
            node.id = self.next(NEAR_ID)
            node.parent = wrap(node.id - self.next(NEAR_PARENT))
        else:
            node.id = self.next(IDS)
            node.parent = self.next(IDS)
        node.end = wrap(node.start + self.next(shape.end_column))
        ids = [node.id]
        for _ in range(child_count):
            ids.append(ids[-1] + self.next(NEAR_CHILDREN) if step == 0 else self.next(IDS))
        self.take_children(node.id)
        return node, ids[1:]

    def predicted_node(self, shape: Shape, step: int) -> tuple[Node, list[int]]:
        if step == 2:
            node = Node(self.last.parent, level=wrap(self.last.level - 1, 4))
        else:
            node = Node(wrap(self.highest + step - 2), level=wrap(self.last.level + step - 3, 4))
        children = self.take_children(node.id)
        if self.waiting and self.waiting[-1].level == node.level:
            node.parent = self.waiting[-1].parent
        elif node.level != 0:
            node.parent = wrap(node.id - 1)
        a, b = self.next(shape.start_column), self.next(shape.end_column)
        node.start = wrap(children[0].start - a if children else self.last.end + a)
        node.end = wrap(self.last.end + b if children else node.start + b)
        return node, [child.id for child in children]

    def node(self, shape: Shape) -> bytes:
        step = self.next(shape.step_column)
        node, children = (self.stored_node if step < 2 else self.predicted_node)(shape, step)
        self.waiting.append(node)
        self.last = node
        self.highest = max(self.highest, node.id)
        self.count += 1
        parts = [integer(node.id, 8), integer(shape.name, 4), integer(shape.category, 4),
                 integer(node.start, 8), integer(node.end - node.start, 8), integer(node.level, 4),
                 integer(node.parent, 8), id_list(children), integer(len(shape.args), 4)]
        for key, kind, column in shape.args:
            parts += [integer(key, 4), bytes([kind]),
                      integer(self.next(column), PAYLOAD_SIZES[kind])]
        return b"".join(parts)

    def string(self) -> bytes:
        size = self.text.data.index(0, self.text.at) - self.text.at
        return integer(size, 4) + self.text.take(size + 1)[:size]

    def counted_item(self, item: int) -> bytes:
        count = self.next(COUNTS)
        require(count > 0, "no item is empty")
        if item == 0:
            return self.text.take(count)
        if item == 1:
            return b"".join(self.string() for _ in range(count))
        return b"".join(integer(self.next(IDS), 8) for _ in range(count))

    def item(self) -> bytes:
        item = self.next(ITEMS)
        if item <= 2:
            return self.counted_item(item)
        if item == 3:
            head = b"".join(integer(self.next(one), 4) for one in (PID, TID, HOST, NODE_COUNT))
            self.reset(self.next(FIRST_START))
            return head
        if item == 4:
            return id_list([node.id for node in self.waiting])
        if item == 5:
            return id_list(list(range(1, self.count + 1)))
        return self.node(self.shapes[item - 6])

    def unpack(self, size: int) -> bytearray:
        plain = bytearray()
        while len(plain) < size:
            plain += self.item()
        require(len(plain) == size, "a block gives its plain size")
        streams = [column.stream for column in self.columns] + [self.text]
        require(not any(stream.left() for stream in streams), "the whole body is used")
        return plain


def inflate(stored: bytes, size: int) -> bytes:
    if not stored and not size:
        return b""
    inflater = zlib.decompressobj(-15)
    body = inflater.decompress(stored, size + 1)
    require(inflater.eof and not inflater.unused_data and len(body) == size, "the body inflates")
    return body


def unpack_version_1(file: Stream, total: int, check: int) -> bytearray:
    plain = bytearray(PLAIN_HEADER)
    while len(plain) < total:
        head = file.take(20)
        size, body_size, stored_size, crc, next_check = struct.unpack("<5I", head)
        check = zlib.crc32(head[:16], check)
        require(check == next_check, "a block's head is sound")
        require(0 < size <= 2**24 and max(body_size, stored_size) <= 4 * size + 1024,
                "a block keeps to the limits")
        stored = file.take(stored_size)
        require(crc == zlib.crc32(stored), "a block's content is sound")
        plain += Block(Stream(inflate(stored, body_size)), Stream(b"")).unpack(size)
    require(len(plain) == total and not file.left(), "the file ends with its last block")
    return plain


@dataclass
class Frame:
    label: bytes
    kind: int
    plain_size: int
    thread_count: int
    node_count: int
    least: int
    most: int
    streams: list[bytes]


def read_frame(file: Stream, check: int) -> Frame:
    start = file.take(2)
    require(start[0] + start[1] == 255, "a label's size is sound")
    numbers = Stream(file.take(start[0]))
    label = start + numbers.data + file.take(4)
    require(label[-4:] == integer(zlib.crc32(label[:-4], check), 4), "a label is sound")
    kind, plain_size, thread_count, node_count, least, span = (numbers.varint() for _ in range(6))
    streams = []
    for _ in range(2):
        size, stored, crc = numbers.varint(), file.take(numbers.varint()), numbers.varint()
        require(crc == zlib.crc32(stored), "a stream is sound")
        streams.append(stored if kind == INDEX else inflate(stored, size))
    require(not numbers.left(), "a label has twelve numbers")
    return Frame(label, kind, plain_size, thread_count, node_count, least, least + span, streams)


@dataclass
class Record:
    """A node of the plain file. `args` is their count and their bytes."""
    id: int
    names: bytes
    start: int
    duration: int
    level: int
    parent: int
    children: list[int] = field(default_factory=list)
    args: bytes = bytes(4)
    flags: int = 0
    length: int = 0
    has_count: bool = False
    block: int = 0

    def reach(self) -> int:
        return min(self.start + max(self.duration, self.length), LARGEST)

    def claims_all_times(self) -> bool:
        is_odd = self.level != 0 and (self.has_count or self.duration or self.children)
        return bool(self.flags & SUMMARY or self.flags & MARK and is_odd)

    def without_children(self) -> bytes:
        return (integer(self.id, 8) + self.names
                + struct.pack("<QQIQI", self.start, self.duration, self.level, self.parent, 0)
                + self.args)


def read_record(plain: Stream, strings: list[bytes]) -> Record:
    record = Record(*struct.unpack("<Q8sQQIQ", plain.take(44)))
    record.children = [plain.fixed(8) for _ in range(plain.fixed(4))]
    args_at = plain.at
    for _ in range(plain.fixed(4)):
        key, kind = strings[plain.fixed(4)], plain.fixed(1)
        value = plain.fixed(PAYLOAD_SIZES[kind])
        record.has_count |= kind == 1 and key == b"ct.count"
        if kind == 1 and key == b"ct.flags":
            record.flags |= value
        if kind == 1 and key == b"ct.length":
            record.length = max(record.length, value)
    record.args = plain.data[args_at:plain.at]
    return record


def spine_of(records: list[Record]) -> list[Record]:
    """Blocks are numbered within the thread."""
    first_block: dict[int, int] = {}
    for record in records:
        children = record.children
        first_block[record.id] = first_block[children[0]] if children else record.block
    in_spine = {one.id for one in records if first_block[one.id] < one.block}
    spine = []
    stand_ins: dict[int, Record] = {}
    block = 0
    for record in records:
        if record.block != block:
            spine += sorted(stand_ins.values(), key=lambda one: one.level)
            stand_ins, block = {}, record.block
        if record.id in in_spine:
            spine += [stand_ins.pop(record.id), record] if record.id in stand_ins else [record]
        elif record.parent in in_spine:
            stand_in = stand_ins.setdefault(record.parent, Record(
                2**32 + block, bytes(8), record.start, 0, record.level, record.parent, block=block))
            stand_in.duration = min(stand_in.duration + record.duration, LARGEST)
    return spine


def check_spine(frames: list[Frame], first: int, records: list[Record]) -> None:
    """`first` is the frame in which the thread begins."""
    after = first + 1
    while frames[after].kind == NODES and frames[after].thread_count == 0:
        after += 1
    if frames[after].kind != SPINE:
        return
    spine = spine_of([replace(one, block=one.block - first) for one in records])
    section = b"".join(one.without_children() for one in spine)
    require(frames[after].streams[0] == bytes(12) + integer(len(spine), 4) + section + bytes(8),
            "the spine follows from the thread")
    for one in spine:
        require(one.reach() <= frames[first + one.block].most, "a block's times cover its spine")


def check_times(frame: Frame, records: list[Record]) -> None:
    require(frame.node_count == len(records), "a label counts its nodes")
    for one in records:
        least, most = (0, LARGEST) if one.claims_all_times() and frame.kind == NODES else (
            one.start, one.reach())
        require(frame.least <= least and most <= frame.most, "a label's times cover its nodes")


def check_part(frames: list[Frame], plain: Stream) -> None:
    owners = [number for number, frame in enumerate(frames) for _ in range(frame.plain_size)]
    plain.take(16)
    strings = [plain.take(plain.fixed(4)) for _ in range(plain.fixed(4))]
    require(plain.fixed(4) == frames[-1].thread_count, "the last frame counts the threads")
    require(plain.at == sum(one.plain_size for one in frames if one.kind == HEAD),
            "the head has blocks of its own")
    table = Stream(frames[-1].streams[0])
    key = [0, 0, 0]
    firsts, nodes = [], []
    for _ in range(frames[-1].thread_count):
        begins_at = plain.at
        key = [number + table.signed() for number in key]
        require(key == [plain.fixed(4) for _ in key], "the table has each thread's key")
        records = []
        for _ in range(plain.fixed(4)):
            records.append(replace(read_record(plain, strings), block=owners[plain.at - 1]))
        for _ in range(2):
            plain.take(8 * plain.fixed(4))
        require([table.varint(), table.varint()] == [len(records), plain.at - begins_at],
                "the table has each thread's nodes and size")
        check_spine(frames, owners[begins_at], records)
        firsts.append(owners[begins_at])
        nodes += records
    require(not table.left() and not plain.left(), "the table lists every thread")
    for number, frame in enumerate(frames[:-1]):
        require(frame.thread_count == firsts.count(number), "a label counts its threads")
        check_times(frame, [one for one in nodes if one.block == number])
    calls = [one for one in nodes if not one.flags & MARK]
    if frames[-1].node_count != len(calls):  # release 1.1.0 counted summaries too
        calls = [one for one in calls if not one.flags & SUMMARY]
    check_times(frames[-1], calls)
    require(frames[-1].least == min((one.start for one in calls), default=0),
            "the last frame has the first start")


def unpack_part(frames: list[Frame]) -> bytes:
    plain = b"".join(Block(*map(Stream, frame.streams)).unpack(frame.plain_size)
                     for frame in frames if frame.kind in (HEAD, NODES))
    check_part(frames, Stream(plain))
    return plain


def unpack_version_2(file: Stream) -> bytearray:
    plain = bytearray()
    labels = b""
    part: list[Frame] = []
    while True:
        offset = file.at
        frame = read_frame(file, int.from_bytes(part[-1].label[-4:], "little") if part else 0)
        if frame.kind == INDEX:
            break
        labels += frame.label
        part.append(frame)
        if frame.kind == THREADS:
            plain += unpack_part(part)
            part = []
    require(not part and frame.streams[0] == labels, "the index is a copy of the labels")
    require(file.fixed(8) == offset and not file.left(), "the file ends with the index's offset")
    return plain


def unpack(file: Stream) -> bytearray:
    header = file.take(20)
    magic, version, total, check = struct.unpack("<4sIQI", header)
    require(magic == b"\x89CTZ" and check == zlib.crc32(header[:16]), "the header is sound")
    require(version in (1, 2), "the version is known")
    return unpack_version_1(file, total, check) if version == 1 else unpack_version_2(file)


if __name__ == "__main__":
    if len(sys.argv) < 3 or len(sys.argv) % 2 == 0:
        sys.exit(__doc__)
    for packed_path, plain_path in zip(sys.argv[1::2], sys.argv[2::2]):
        Path(plain_path).write_bytes(unpack(Stream(Path(packed_path).read_bytes())))
