"""Counts calls through aiosqlite, and keeps the pause in a SQLite file."""

import contextlib
import sqlite3

import aiosqlite

from talon_reference import files

# An emptied file reads as 0, so neither is that.
_PAUSED, _RESUMED = 1, 2


async def at_boot(feature):
    feature.database = await aiosqlite.connect(":memory:")
    await feature.database.execute("create table calls (at)")


async def before_tool(feature):
    await feature.database.execute("insert into calls values (datetime())")
    await feature.database.commit()


async def at_shutdown(feature):
    await feature.database.close()


def is_paused(path):
    try:
        return path.exists() and _execute(path, "pragma user_version") != [(_RESUMED,)]
    except OSError:
        return True


def set_paused(path, paused):
    if paused or path.exists():
        files.create_private(path).close()
        try:
            _execute(path, f"pragma user_version = {_PAUSED if paused else _RESUMED}")
        except OSError:
            if paused:
                raise
            path.unlink()  # it may be damaged


def _execute(path, statement):
    try:
        with contextlib.closing(sqlite3.connect(path)) as database:
            return database.execute(statement).fetchall()
    except sqlite3.Error as error:
        raise OSError(str(error)) from None
