import pytest

from tests.support.locks import locked_workspace


@pytest.fixture
def agreed(repo):
    """Four committed workspaces on one version of syn."""
    for name in "abcd":
        locked_workspace(repo, f"ex/{name}", "syn 2.0.1")
    repo.commit()
    return repo


@pytest.fixture
def drifted(agreed):
    """The same, but `ex/d` is on another version."""
    locked_workspace(agreed, "ex/d", "syn 2.0.2")
    agreed.commit()
    return agreed
