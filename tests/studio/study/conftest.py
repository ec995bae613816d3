from contextlib import closing

import pytest

from studio.study.store import StudyStore


@pytest.fixture
def store(database):
    """An empty store on each database backend."""
    with closing(StudyStore(database)) as store:
        yield store
