"""Profiles."""

import json

import ndengine as nd
import pytest


def test_a_profile_has_the_fused_work_of_its_block(tmp_path):
    x = nd.asarray(bytes(2**16), dtype=nd.float32)
    nd.wait_all()
    with nd.Profile(tmp_path / "trace.json") as profile:
        total = nd.sum(nd.tanh(x) * x)
    nd.wait(nd.max(x))

    calls, _, _, moved, name = profile.summary.splitlines()[1].split()
    assert (calls, moved, name, float(total)) == ("1", str(4 * 2**16 + 4), "tanh+multiply+sum", 0)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event.get("cat") == "task"] == [name]


def test_a_profile_ends_whatever_goes_wrong(tmp_path):
    with pytest.raises(OSError, match="missing"), nd.Profile(tmp_path / "missing" / "trace.json"):
        pass
    with pytest.raises(RuntimeError, match="another Profile"), nd.Profile(), nd.Profile():
        pass
    with pytest.raises(IndexError), nd.Profile() as profile:
        nd.take(nd.ones(3), [5])
    assert "take" in profile.summary
