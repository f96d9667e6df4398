import pytest

from barkpad.recognition.recogniser import Recogniser
from helpers import voice


@pytest.fixture(scope="session")
def digits():
    """A recogniser with the synthetic voice's ten digits enrolled."""
    return Recogniser(voice.build_enrolment_takes())


@pytest.fixture(scope="session")
def english():
    """The built-in English recogniser."""
    return Recogniser(None)


@pytest.fixture(params=["digits", "english"])
def recogniser(request):
    """Runs a test with each of the two."""
    return request.getfixturevalue(request.param)
