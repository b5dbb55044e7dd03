"""CIFF's lists and records in protobuf's wire format, a batch at a time.

The generated classes make a Python object of each posting, which is far too slow for an index.
A message is its size and then fields. A field is a key, `number << 3 | type`, and then a varint
(type 0), or a size and so many bytes (type 2). Fields may come in any order, and 0 is left out.

    PostingsList: 1 term, 2 df, 3 cf, 4 Posting (repeated)    Posting: 1 gap between docs, 2 tf
    DocRecord: 1 doc, 2 doc_id, 3 length
"""

import numpy as np

from ir_lab.core.jit import kernel, lean_kernel

PADDING = 32  # zeros after the data, so that a field that is cut short can be read and then refused
_TERM, _DF, _CF, _POSTING = 1 << 3 | 2, 2 << 3, 3 << 3, 4 << 3 | 2
_GAP, _TF = 1 << 3, 2 << 3
_DOC, _DOC_ID, _LENGTH = 1 << 3, 2 << 3 | 2, 3 << 3
_BROKEN = 1 << 62  # a place beyond every message's end


@lean_kernel
def _varint(data: np.ndarray, at: int) -> tuple[int, int]:
    """The number at `at`, and the place after it."""
    byte = np.int64(data[np.uint64(at)])
    value, shift = byte & 127, 7
    while byte > 127 and shift < 70:
        at += 1
        byte = np.int64(data[np.uint64(at)])
        value |= (byte & 127) << shift
        shift += 7
    return value, at + 1  # type: ignore[return-value]


@lean_kernel
def _field(data: np.ndarray, at: int) -> tuple[int, int, int]:
    """The key, the number or the size in bytes, and the place after the field."""
    key, at = _varint(data, at)
    value, after = _varint(data, at)
    kind = key & 7
    if kind == 2:
        after = after + value if 0 <= value < len(data) else _BROKEN
    elif kind != 0:  # CIFF has none of fixed size here, but a later version may
        after = at + 8 if kind == 1 else at + 4 if kind == 5 else _BROKEN
    return key, value, after if key > 7 else _BROKEN


@kernel
def frames(data: np.ndarray, most: int) -> tuple[np.ndarray, int]:
    """The start and stop of up to `most` whole messages, and the size that the next one states."""
    end = len(data) - PADDING
    found, n, at, size = np.empty((min(most, end), 2), np.int64), 0, 0, 0
    while n < most and at < end:
        size, start = _varint(data, at)
        if not 0 <= size <= end - start:
            break
        at, size = start + size, 0
        found[n, 0], found[n, 1] = start, at
        n += 1
    return found[:n], size


@kernel
def decode_lists(data: np.ndarray, messages: np.ndarray) -> tuple[np.ndarray, ...]:
    """A row for each list before the first broken one, and the docs and tfs of all.

    A row has its term's start and size, the stated df and cf, and the df and cf that were found.
    """
    rows = np.zeros((len(messages), 6), np.int64)
    docs, tfs = np.empty(len(data) // 2, np.int64), np.empty(len(data) // 2, np.int64)
    n = 0
    for i in range(len(messages)):
        at, stop = messages[i, 0], messages[i, 1]
        first, doc, cf = n, 0, 0
        while at < stop:
            key, value, at = _field(data, at)
            if key == _POSTING and at <= stop:
                inside, gap, tf = at - value, 0, 0
                while inside < at:
                    key, value, inside = _field(data, inside)
                    gap, tf = (value if key == _GAP else gap), (value if key == _TF else tf)
                at = at if inside == at else _BROKEN
                doc, cf = doc + gap, cf + tf
                docs[n], tfs[n] = doc, tf
                n += 1
            elif key == _TERM:
                rows[i, 0], rows[i, 1] = at - value, value
            elif key == _DF:
                rows[i, 2] = value
            elif key == _CF:
                rows[i, 3] = value
        if at != stop:
            return rows[:i], docs[:first], tfs[:first]
        rows[i, 4], rows[i, 5] = n - first, cf
    return rows, docs[:n], tfs[:n]


@kernel
def decode_records(data: np.ndarray, messages: np.ndarray) -> np.ndarray:
    """A row for each record before the first broken one: its id's start and size, doc, length."""
    rows = np.zeros((len(messages), 4), np.int64)
    for i in range(len(messages)):
        at, stop = messages[i, 0], messages[i, 1]
        while at < stop:
            key, value, at = _field(data, at)
            if key == _DOC_ID:
                rows[i, 0], rows[i, 1] = at - value, value
            elif key == _DOC:
                rows[i, 2] = value
            elif key == _LENGTH:
                rows[i, 3] = value
            elif key >> 3 <= 3:  # one of a record's fields, of another type: this is a list
                at = _BROKEN
        if at != stop:
            return rows[:i]
    return rows


@lean_kernel
def _varint_size(value: int) -> int:
    size = 1
    while value > 127:
        value, size = value >> 7, size + 1
    return size


@lean_kernel
def _number_size(value: int) -> int:
    return 1 + _varint_size(value) if value else 0


@lean_kernel
def _text_size(text: np.ndarray) -> int:
    return _number_size(len(text)) + len(text)


@lean_kernel
def _put_varint(out: np.ndarray, at: int, value: int) -> int:
    while value > 127:
        out[np.uint64(at)] = value & 127 | 128
        value, at = value >> 7, at + 1
    out[np.uint64(at)] = value
    return at + 1


@lean_kernel
def _put_number(out: np.ndarray, at: int, key: int, value: int) -> int:
    if not value:
        return at
    out[np.uint64(at)] = key
    return _put_varint(out, at + 1, value)


@lean_kernel
def _put_text(out: np.ndarray, at: int, key: int, text: np.ndarray) -> int:
    at = _put_number(out, at, key, len(text))
    for i in range(len(text)):
        out[at + i] = text[i]
    return at + len(text)


@kernel
def encode_lists(
    terms: np.ndarray, term_offsets: np.ndarray, postings: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Messages for some terms. A posting is `doc << 32 | tf`, and each list's ascend."""
    out = np.empty(len(terms) + 40 * len(offsets) + 14 * len(postings), np.uint8)
    at = 0
    for i in range(len(offsets) - 1):
        term, own = (
            terms[term_offsets[i] : term_offsets[i + 1]],
            postings[offsets[i] : offsets[i + 1]],
        )
        size = cf = previous = 0
        for posting in own:
            doc, tf = posting >> 32, posting & 0xFFFFFFFF
            size += 2 + _number_size(doc - previous) + _number_size(tf)
            previous, cf = doc, cf + tf
        size += _text_size(term) + _number_size(len(own)) + _number_size(cf)
        at = _put_text(out, _put_varint(out, at, size), _TERM, term)
        at = _put_number(out, _put_number(out, at, _DF, len(own)), _CF, cf)
        previous = 0
        for posting in own:
            doc, tf = posting >> 32, posting & 0xFFFFFFFF
            after = _put_number(out, _put_number(out, at + 2, _GAP, doc - previous), _TF, tf)
            out[np.uint64(at)], out[np.uint64(at + 1)] = _POSTING, after - at - 2
            previous, at = doc, after
    return out[:at]


@kernel
def encode_records(
    first_doc: int, ids: np.ndarray, id_offsets: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    out = np.empty(len(ids) + 40 * len(lengths), np.uint8)
    at = 0
    for i in range(len(lengths)):
        doc, doc_id = first_doc + i, ids[id_offsets[i] : id_offsets[i + 1]]
        at = _put_varint(out, at, _number_size(doc) + _text_size(doc_id) + _number_size(lengths[i]))
        at = _put_text(out, _put_number(out, at, _DOC, doc), _DOC_ID, doc_id)
        at = _put_number(out, at, _LENGTH, lengths[i])
    return out[:at]
