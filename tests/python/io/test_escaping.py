"""Names that could disguise themselves or the text around them, by Unicode's own data."""

import unicodedata

import ndengine as nd
import pytest

EXPLICIT = {"LRE", "RLE", "PDF", "LRO", "RLO", "LRI", "RLI", "FSI", "PDI"}
MARKS = [unicodedata.lookup(f"{kind} MARK") for kind in ("LEFT-TO-RIGHT", "RIGHT-TO-LEFT", "ARABIC LETTER")]
CONTROLS = MARKS + [
    c
    for c in map(chr, range(1, 0x3000))
    if unicodedata.category(c) in ("Cc", "Zl", "Zp") or unicodedata.bidirectional(c) in EXPLICIT
]
LETTERS = "é\xa0אب日"


def escaped(character, backslash):
    return "".join(f"{backslash}x{byte:02x}" for byte in character.encode())


def test_in_a_drawing():
    for c in CONTROLS:
        text = nd.Graph([nd.input(f"{LETTERS}{c}z", (1,))]).to_dot()
        assert LETTERS + escaped(c, "\\\\") + "z" in text


def test_in_a_message():
    file = nd.open_file(nd.save_bytes({}, "npz"))
    for c in CONTROLS:
        with pytest.raises(KeyError) as caught:
            file[f"{LETTERS}{c}z"]
        assert LETTERS + escaped(c, "\\") + "z" in caught.value.args[0]
