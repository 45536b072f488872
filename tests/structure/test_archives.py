import gzip
import io
import tarfile
import zipfile

import pytest

from foldjury import InputError
from foldjury.structure.archives import InputFile, Limits, Skipped, read_files


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return InputFile("pool", content.getvalue())


def tarred(files, mode="w:gz"):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return InputFile("pool", content.getvalue())


@pytest.mark.parametrize(
    "pack", [zipped, tarred, lambda files: tarred(files, "w"), lambda files: tarred(files, "w:xz")]
)
def test_archives_are_known_by_their_content(pack):
    archive = pack({"a/one": b"1", "two": gzip.compress(b"2"), "__MACOSX/a/._one": b"x", ".DS_Store": b"x"})
    assert list(read_files([archive])) == [("pool/a/one", b"1"), ("pool/two", b"2")]


def test_nothing_is_written_and_no_link_is_followed(tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("secret")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    inside, link = read_files([tarred({"../escape": b"1", "link": str(tmp_path / "secret")})])
    assert inside.data == b"1"
    assert isinstance(link, Skipped)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["secret", "work"]


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_limits(pack):
    big, small = read_files([pack({"big": gzip.compress(bytes(5000)), "small": b"1"})], Limits(file_size=1000))
    assert "unpacks to over" in big.cause
    assert small.data == b"1"
    with pytest.raises(InputError, match="over 3 files"):
        list(read_files([pack({str(i): b"1" for i in range(4)})], Limits(files=3)))
    with pytest.raises(InputError, match="input unpacks"):
        list(read_files([pack({str(i): bytes(900) for i in range(4)})], Limits(total_size=3000)))


def test_a_cut_archive_gives_what_it_has_and_says_so():
    whole = tarred({str(i): bytes(range(256)) * 40 for i in range(9)}, "w")
    *files, last = read_files([InputFile("pool", whole.data[:50_000])])
    assert len(files) == 4
    assert "cut short" in last.cause
