"""The service's tables, and connections to them. SQLite and PostgreSQL differ only in this file."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from knowtrace.core.errors import KnowtraceError, printable
from knowtrace.core.extras import require_extra
from knowtrace.core.files import file_errors

VERSION = 1
_PATIENCE = 10  # Seconds to wait for a lock or a connection.

_tables = sa.MetaData()
_Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")  # Compared byte by byte, whatever the locale.

schema = sa.Table("knowtrace_schema", _tables, sa.Column("version", sa.Integer, primary_key=True, autoincrement=False))
answers = sa.Table(
    "knowtrace_answers",
    _tables,
    sa.Column("arrival", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("id", _Key, nullable=False, unique=True),
    sa.Column("student", _Key, nullable=False, index=True),
    sa.Column("skills", sa.Text, nullable=False),
    sa.Column("correct", sa.SmallInteger, nullable=False),
    sa.Column("item", sa.Text),
    sa.Column("context", sa.Text),
    sa.Column("sent_time", sa.Double),
    sa.Column("time", sa.Double, nullable=False),
    # What was replied, and under which model, so that a retry needs no replay.
    sa.Column("p_correct", sa.Double),
    sa.Column("model", sa.Text),
)
states = sa.Table(
    "knowtrace_states",
    _tables,
    sa.Column("key", _Key, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)

_LOCK = schema.update().where(schema.c.version == VERSION).values(version=VERSION)


class UnavailableError(KnowtraceError):
    """The database did not do what was asked. Nothing is known to be stored, so the request should be sent again."""


class Database:
    def __init__(self, url: str, create: bool = True) -> None:
        """`url` is a PostgreSQL or SQLite URL, or the path of an SQLite file."""
        address = _address(url, create)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        shown = address.difference_update_query(address.query).render_as_string(hide_password=True)
        self.name = printable(str(address.database) if self.is_sqlite else shown)
        waiting = {"timeout": _PATIENCE} if self.is_sqlite else {"connect_timeout": 3, "tcp_user_timeout": 10_000}
        self._engine = sa.create_engine(
            address,
            hide_parameters=True,
            paramstyle="qmark" if self.is_sqlite else "format",
            pool_pre_ping=not self.is_sqlite,
            pool_timeout=_PATIENCE,
            connect_args=waiting,
        )
        sa.event.listen(self._engine, "connect", self._configure)
        insert = (sqlite.insert if self.is_sqlite else postgresql.insert)(states)
        upsert = insert.on_conflict_do_update(index_elements=["key"], set_={"value": insert.excluded.value})
        # Compiled once and given plain tuples, which takes half the time of binding each row by name.
        self._put_states = str(upsert.compile(self._engine))
        self._add_answers = str(answers.insert().inline().compile(self._engine, column_keys=answers.c.keys()[1:]))
        self._prepare(create)

    def _configure(self, connection: Any, _: Any) -> None:
        """A commit must be on disk before it returns, and what is erased must not linger in the file."""
        settings = (
            [
                "PRAGMA journal_mode=WAL",
                "PRAGMA synchronous=FULL",
                "PRAGMA fullfsync=ON",
                "PRAGMA secure_delete=ON",
                "PRAGMA cache_size=-65536",
            ]
            if self.is_sqlite
            else [
                "SET synchronous_commit=on",
                f"SET lock_timeout='{_PATIENCE}s'",
                "SET default_transaction_isolation='read committed'",
            ]
        )
        for setting in settings:
            connection.execute(setting)
        connection.commit()

    def _prepare(self, create: bool) -> None:
        with self.reading(explain=True) as connection:
            # Workers that start together take turns.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "SELECT pg_advisory_xact_lock(7307)")
            if not sa.inspect(connection).has_table(schema.name):
                if not create:
                    raise KnowtraceError(f"{self.name} is not a knowtrace database. Name the right one with --db.")
                _tables.create_all(connection)
                connection.execute(schema.insert().values(version=VERSION))
            if (found := connection.scalar(sa.select(schema.c.version))) != VERSION:
                raise KnowtraceError(
                    f"{self.name} has schema version {found}, and this knowtrace reads {VERSION}. Upgrade knowtrace."
                )
            connection.commit()

    @contextlib.contextmanager
    def reading(self, explain: bool = False) -> Iterator[sa.Connection]:
        """The database's own words can quote a student's id, so they are passed on only where none is in play."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            cause = getattr(error, "orig", None) or error
            words = str(cause).strip().partition("\n")[0] if explain or self.is_sqlite else type(cause).__name__
            raise UnavailableError(f"Cannot use the database {self.name} ({printable(words)}).") from None

    @contextlib.contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction. Writers take turns, across all workers, so none can lose another's update."""
        with self.reading() as connection, connection.begin():
            if connection.execute(_LOCK).rowcount != 1:
                raise UnavailableError(f"A later knowtrace has upgraded the database {self.name}.")
            yield connection

    def put_states(self, connection: sa.Connection, rows: Sequence[tuple[str, str]]) -> None:
        if rows:
            connection.exec_driver_sql(self._put_states, rows)

    def add_answers(self, connection: sa.Connection, rows: Sequence[tuple[Any, ...]]) -> None:
        """Each row has the table's columns from `id` on."""
        if rows:
            connection.exec_driver_sql(self._add_answers, rows)

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which still holds what was just erased."""
        if self.is_sqlite:
            with self.reading() as connection:
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise UnavailableError(f"Cannot clear the log of {self.name} while it is being read.")

    def close(self) -> None:
        self._engine.dispose()


def _address(url: str, create: bool) -> sa.URL:
    try:
        address = sa.make_url(url) if "://" in url else sa.URL.create("sqlite", database=url)
    except (sa.exc.ArgumentError, ValueError):
        address = sa.URL.create("unknown")
    if address.get_backend_name() in ("postgres", "postgresql"):
        require_extra("postgres")
        return address.set(drivername="postgresql+psycopg")
    if address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:"):
        raise KnowtraceError("--db must be a file, such as tutor.db, or a URL such as postgresql://user@host/name.")
    with file_errors(str(address.database), "open"):
        path = Path(str(address.database)).expanduser()
        if create and not path.exists():
            path.touch(0o600)  # It holds students' answers.
        path.stat()
    return sa.URL.create("sqlite", database=str(path))
