import pytest


@pytest.fixture
def text_database(database):
    if database.dialect == "sqlite":
        pytest.skip("text is refused for SQLite")
    return database
