import pytest
from hypothesis import HealthCheck, settings

from priorbounds._core import runtime

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=runtime.instruction_sets())
def isa(request):
    """Run a test on every instruction set that this machine has."""
    runtime.use_instruction_set(request.param)
    yield request.param
    runtime.use_instruction_set(runtime.instruction_sets()[-1])
