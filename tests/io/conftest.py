import pytest

from dfg.core import limits


@pytest.fixture
def set_limit(monkeypatch):
    def set_limit(name, most):
        monkeypatch.setattr(limits, name, getattr(limits, name)._replace(most=most))

    return set_limit
