import bz2
import gzip
import lzma
import os
import tarfile
import threading
import zipfile

import ncompress
import pytest
from xopen import xopen

import ir_lab as ir
from ir_lab.formats.source import read_chunks, read_lines

LINES = [f"{n}\tcafé {'é' * n}" for n in range(1, 60)]


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed_files_are_known_by_their_contents(tmp_path, small_chunks, suffix):
    with xopen(tmp_path / f"a{suffix}", "w", threads=0) as file:
        file.write("\n".join(LINES))
    path = (tmp_path / f"a{suffix}").rename(tmp_path / "a")
    assert list(read_lines(path)) == list(enumerate(LINES, 1))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_file_cut_short_is_refused(saved, compress):
    with pytest.raises(ir.UserError, match="damaged or cut short"):
        list(read_lines(saved("a", compress("\n".join(LINES).encode())[:-9])))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_line_ends_and_encodings(saved, small_chunks, end, encoding):
    path = saved("a", end.join(LINES).encode(encoding))
    assert list(read_lines(path, encoding=encoding.removesuffix("-sig"))) == list(
        enumerate(LINES, 1)
    )
    assert sum(chunk.progress for chunk in read_chunks(path, encoding=encoding)) == pytest.approx(1)


@pytest.mark.parametrize(("encoding", "byte"), [("utf-8", b"\xe9"), ("cp1252", b"\x81")])
def test_a_byte_that_does_not_decode_names_its_line(saved, small_chunks, encoding, byte):
    path = saved("a", "\n".join(LINES[:40]).encode(encoding) + byte + b" x\nmore\n")
    with pytest.raises(ir.UserError, match=f"line 40: byte 0x{byte.hex()}.*--encoding"):
        list(read_lines(path, encoding=encoding))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf16_is_not_taken_for_utf8(saved, encoding):
    with pytest.raises(ir.UserError, match="--encoding utf-16"):
        ir.Topics.read(saved("topics.tsv", "1\tboats\n".encode(encoding)))


def test_joined_files_lose_their_byte_order_marks(saved):
    path = saved("a", "\ufeff1\ta\n\ufeff2\tb\ufeffc\n")
    assert list(read_lines(path)) == [(1, "1\ta"), (2, "2\tb\ufeffc")]


def test_a_pipe_can_be_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=["1\tboats\n"]).start()
    assert ir.Topics.read(tmp_path / "pipe").to_dict() == {"1": "boats"}


@pytest.mark.parametrize(
    ("name", "encoding", "message"),
    [
        ("absent", "utf-8", "No such file"),
        ("a", "zlib", "unknown encoding"),
        ("a.xlsx", "utf-8", "CSV"),
    ],
)
def test_what_cannot_be_opened_is_explained(saved, tmp_path, name, encoding, message):
    saved("a", "1\tboats\n"), saved("a.xlsx", "PK")
    with pytest.raises(ir.UserError, match=message):
        ir.Topics.read(tmp_path / name, encoding=encoding)


@pytest.mark.parametrize(
    ("module", "contents", "message"),
    [
        ("source", "1\ta\n2\t" + "a" * 2000, "line 2: this line is longer"),
        ("sgml", "<DOC>\n" + "a\n" * 2000, "line 1: this <doc> is longer"),
        ("smart", ".I 1\n.W\n" + "a\n" * 2000, "line 1: this document is longer"),
        ("documents", 'id,text\n1,"' + "a\n" * 2000 + '"\n', "line 2: this document is longer"),
    ],
)
def test_the_size_limit(saved, texts, small_chunks, monkeypatch, module, contents, message):
    monkeypatch.setattr(f"ir_lab.formats.{module}.MAX_RECORD_BYTES", 1000)
    with pytest.raises(ir.UserError, match=message):
        texts(saved("docs", contents))


@pytest.mark.parametrize("name", ["a.tsv.gz", "a.zip", "a.tar.gz"])
def test_the_expansion_limit(saved, texts, tmp_path, monkeypatch, name):
    monkeypatch.setattr("ir_lab.formats.source.FREE_EXPANSION_BYTES", 100_000)
    plain = saved("a.tsv", "1\t" + "a" * 1_000_000)
    saved("a.tsv.gz", gzip.compress(plain.read_bytes()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(plain, "a.tsv")
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(plain, "a.tsv")
    with pytest.raises(ir.UserError, match="more than 200 times"):
        texts(tmp_path / name)


def test_a_utf8_mark_never_joins_the_first_id(saved):
    with pytest.raises(ir.UserError, match="line 1: this file is marked as UTF-8"):
        ir.Qrels.read(saved("qrels", "\ufeff1 0 a 1\n1 0 b 1\n"), encoding="cp1252")


def test_the_compressed_files_of_trec_disks_are_read(saved, texts, tmp_path, monkeypatch):
    for name in ("fr940104.0z", "FT911_1.Z"):
        text = f"<DOC><DOCNO>{name[:2]}</DOCNO>{'wheat ' * 500}</DOC>"
        path = saved(f"disk/{name}", ncompress.compress(text.encode()))
    assert texts(path.parent) == dict.fromkeys(["fr", "FT"], " ".join(["wheat"] * 500))

    with pytest.raises(ir.UserError, match="damaged"):
        texts(saved("bad.Z", b"\x1f\x9d\x90" + b"\xff" * 50))
    monkeypatch.setattr("ir_lab.formats.source.MAX_WHOLE_BYTES", 100)
    with pytest.raises(ir.UserError, match="unpack it first"):
        texts(saved("large.Z", ncompress.compress(b"a" * 10**6)))


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_in_an_archive_is_not_passed_over(saved, texts, tmp_path, link):
    link(saved("set/a.txt", "barley"), tmp_path / "set/b.txt")
    with tarfile.open(tmp_path / "set.tar", "w") as archive:
        archive.add(tmp_path / "set", "set")
    with pytest.raises(ir.UserError, match=r"b\.txt is a link"):
        texts(tmp_path / "set.tar")


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.Z", "a.parquet", "a.xlsx"])
def test_a_name_that_promises_another_format_is_not_written(tmp_path, name):
    with pytest.raises(ir.UserError, match="cannot be written as"):
        ir.Run.from_dict({"1": {"a": 1}}).write(tmp_path / name)
    assert not any(tmp_path.iterdir())
