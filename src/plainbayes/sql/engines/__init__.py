"""One file for each database."""

from plainbayes.errors import SettingError
from plainbayes.sql.engines.duckdb import DuckDB
from plainbayes.sql.engines.engine import Engine
from plainbayes.sql.engines.postgres import PostgreSQL
from plainbayes.sql.engines.sqlite import SQLite

_ENGINES = {"duckdb": DuckDB(), "sqlite": SQLite(), "postgres": PostgreSQL()}
_OTHER_NAMES = {"postgresql": "postgres", "sqlite3": "sqlite"}


def engine_for(dialect: str) -> Engine:
    """Raises SettingError for a database that we do not write for."""
    key = str(dialect).lower()
    if (key := _OTHER_NAMES.get(key, key)) not in _ENGINES:
        raise SettingError(f"There is no SQL for {dialect!r}. Choose from {', '.join(_ENGINES)}.")
    return _ENGINES[key]
