import os

import ndengine as nd
import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],  # a smaller seed is no simpler
    report_multiple_bugs=False,
    max_examples=int(os.environ.get("NDE_TEST_EXAMPLES", "20")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_unseen_failure():
    yield
    nd.wait_all()


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed; `make python-env` gets it with micromamba")


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request):
    if request.param not in nd.__array_namespace_info__().devices():
        pytest.skip("there is no GPU")
    return request.param
