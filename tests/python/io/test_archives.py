"""Archives as users have them: mixed members, other compression, repeated names."""

import io
import pickle
import warnings
import zipfile

import ndengine as nd
import numpy as np
import pytest

X = np.arange(3000, dtype=np.int16).reshape(3, 1000)


def archive_of(members, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Duplicate name")
        for name, array in members:
            with archive.open(name, "w") as member:
                np.save(member, array)
    return file.getvalue()


def assert_as_numpy(contents):
    ours, theirs = nd.load(contents), dict(np.load(io.BytesIO(contents)))
    assert type(ours) is dict
    assert list(ours) == list(theirs)
    for name, want in theirs.items():
        np.testing.assert_array_equal(np.asarray(ours[name]), want, strict=True)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (np.array(["cat", "dog"]), "dtype '<U3'"),
        (np.array(b"1.0"), "dtype '.S3'"),
        (np.array([{}]), "pickled objects"),
        (np.array([1j], np.clongdouble), "dtype '<c32'"),
        (np.array(["2020-01-01"], "M8[D]"), "dtype '<M8"),
        (np.zeros(2, "i4,f4"), "structured"),
        (np.zeros((1,) * 33), "more than 32 axes"),
    ],
)
def test_one_member_does_not_stop_the_others(tmp_path, other, cause):
    np.savez(tmp_path / "a.npz", x=X, other=other, y=2.5)
    loaded = nd.load(tmp_path / "a.npz")
    assert list(loaded) == ["x", "other", "y"]
    assert "other" in loaded
    assert (loaded["x"].tolist(), loaded.get("y").item(), loaded.get("z")) == (X.tolist(), 2.5, None)

    for take in (lambda d: d["other"], lambda d: d.get("other"), dict, lambda d: nd.save_bytes(d, "npz")):
        for mapping in (loaded, loaded.copy(), pickle.loads(pickle.dumps(loaded))):
            with pytest.raises(ValueError, match=rf"a\.npz: array 'other': .*{cause}"):
                take(mapping)
    del loaded["other"]
    assert list(np.load(io.BytesIO(nd.save_bytes(loaded, "npz")))) == ["x", "y"]


def test_an_archive_with_nothing_to_load_is_still_listed():
    assert list(nd.load(archive_of([("labels.npy", ["a"])]))) == ["labels"]


def test_damage_is_not_put_off():
    contents = bytearray(archive_of([("x.npy", X), ("y.npy", X), ("labels.npy", ["a"])]))
    contents[1000] ^= 1
    with pytest.raises(ValueError, match=r"array 'x'.*checksum"):
        nd.load(contents)


@pytest.mark.parametrize(("method", "name"), [(zipfile.ZIP_BZIP2, "bzip2"), (zipfile.ZIP_LZMA, "LZMA")])
def test_other_compression(method, name):
    contents = archive_of([("x.npy", X), ("zeros.npy", np.zeros(1 << 20))], method)  # beyond deflate's best ratio
    if refusal := nd.open_file(contents).describe("x").refusal:
        assert f"compressed with {name}" in refusal
        assert name == "LZMA", "every distribution's libzip has bzip2"
        return
    assert_as_numpy(contents)
    with pytest.raises(ValueError, match="over the limit of 100000 "):
        nd.load(contents, max_decompressed_bytes=100_000)


@pytest.mark.parametrize("names", ["b.npy a.npy b.npy c.npy b.npy a.npy", "a a.npy b.npy b", "a.npy a a a.npy"])
def test_a_name_stored_twice(names):
    assert_as_numpy(archive_of((name, np.arange(i)) for i, name in enumerate(names.split())))
