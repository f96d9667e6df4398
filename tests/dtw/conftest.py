import pytest

from barkpad import kernel
from barkpad.kernel.binding import select_isa


@pytest.fixture(params=kernel.list_instruction_sets())
def every_isa(request, monkeypatch):
    """Runs the test once on each instruction set that this CPU has."""
    monkeypatch.setenv("BARKPAD_ISA", request.param)
    select_isa.cache_clear()
    assert kernel.get_instruction_set() == request.param
    yield
    select_isa.cache_clear()
