"""Reads a Perfetto trace as its trace processor does, as far as the tests need."""
import struct
import zlib
from collections import defaultdict, namedtuple

Track = namedtuple("Track", "parent order name description is_counter")
Slice = namedtuple("Slice", "track name category start duration args")


def varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def message(data):
    """The values of each field, by number."""
    fields, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        if tag & 7 == 1:
            value, at = struct.unpack_from("<d", data, at)[0], at + 8
        else:
            value, at = varint(data, at)
            if tag & 7 == 2:
                assert at + value <= len(data)
                value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def signed(value):
    return value - (value >> 63 << 64)


def packets(data):
    for packet in map(message, message(data)[1]):
        if 50 in packet:
            assert len(packet[50][0]) < 500_000
            yield from packets(zlib.decompress(packet[50][0]))
        else:
            yield packet


class Trace:
    def __init__(self, path):
        self.tracks, self.counters = {}, defaultdict(list)
        self.slices, self.flows, self.clears = [], [], 0
        events = []
        for packet in packets(path.read_bytes()):
            if packet[13] == [1]:
                self.interned = {}
                self.clears += 1
            for table, entries in message(b"".join(packet[12])).items():
                self.interned |= {(table, e[1][0]): e[2][0].decode() for e in map(message, entries)}
            for track in map(message, packet[60]):
                assert track[1][0] not in self.tracks and set(track[5]) <= set(self.tracks)
                self.tracks[track[1][0]] = Track(
                    sum(track[5]), signed(track[12][0]), track[2][0].decode(),
                    b"".join(track[14]).decode(), 8 in track)
            for event in map(message, packet[11]):
                events.append((packet[8][0], event, *self.describe(event)))
        self.play(sorted(events, key=lambda event: event[0]))

    def describe(self, event):
        readers = {2: bool, 3: int, 4: signed, 5: float, 17: lambda iid: self.interned[29, iid]}
        args = {self.interned[3, arg[1][0]]: read(arg[field][0])
                for arg in map(message, event[4])
                for field, read in readers.items() if field in arg}
        return ("".join(self.interned[2, iid] for iid in event[10]),
                "".join(self.interned[1, iid] for iid in event[3]), args)

    def play(self, events):
        stacks, origins = defaultdict(list), {}
        for time, event, name, category, args in events:
            [track], kind = event[11], sum(event[9])
            assert self.tracks[track].is_counter == (kind == 4)
            if kind == 1:
                stacks[track].append(Slice(self.path(track), name, category, time, None, args))
            elif kind == 2:
                begun = stacks[track].pop()
                self.slices.append(begun._replace(duration=time - begun.start))
            elif kind == 3:
                self.slices.append(Slice(self.path(track), name, category, time, 0, args))
            elif kind == 4:
                [value] = [*map(signed, event[30]), *event[44]]
                self.counters[self.path(track)].append((time, value))
            elif stacks[track]:
                flow = message(event[6][0])
                key = flow[6][0], name, category
                if flow[2] == [ord("s")]:
                    origins[key] = stacks[track][-1].name
                elif key in origins and flow[12]:
                    self.flows.append((origins[key], stacks[track][-1].name))
        assert not any(stacks.values())

    def path(self, uuid):
        """The names from below the root down to the track."""
        track = self.tracks[uuid]
        return (*self.path(track.parent), track.name) if track.parent else ()

    def outline(self, parent=1):
        """The paths of all tracks, as a viewer lists them."""
        children = sorted((t.order, uuid) for uuid, t in self.tracks.items() if t.parent == parent)
        return [path for _, uuid in children for path in self.outline(uuid) or [self.path(uuid)]]
