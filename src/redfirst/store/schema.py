"""The store's tables and its format number. `codecs.py` has the keys of the JSON values."""

import sqlite3

from redfirst.store.migrations import MIGRATIONS

APPLICATION_ID = 0x52454431  # "RED1"

FORMAT = 6

# Bitmaps are in the portable roaring format. Paths are relative to the project root.
TABLES = (
    """CREATE TABLE meta (
        -- state:    JSON: runner, latest snapshot, counters, set-up seconds of scopes, passes, notes,
        --           the graph of each snapshot, the tests left out, the snapshot of each summarised test file
        -- environment: JSON: the runner, interpreter, packages and options that all tables but `shelf` are about
        -- writer:   a token that each save changes, to tell that another process wrote meanwhile
        -- order:    test numbers in the suite's own order, as 32-bit little-endian integers
        -- imported: bitmap of the blocks that ran at import
        -- last_run: zlib JSON: the last run's order, reasons, outcomes, edits and causes
        -- started:  JSON: when the latest run began, and how it counts as having ended if it saves nothing
        key TEXT PRIMARY KEY,
        value
    )""",
    """CREATE TABLE sources (          -- one version of one file
        number INTEGER PRIMARY KEY,
        path TEXT NOT NULL,
        digest TEXT NOT NULL,         -- of its content, which is not kept
        under_test INTEGER NOT NULL,
        outline BLOB,                 -- zlib JSON of its units; NULL if no test loaded it
        ids BLOB NOT NULL,            -- its block ids, unit after unit, as 32-bit little-endian integers
        functions BLOB NOT NULL,      -- bitmap of its functions' ids
        blocks BLOB NOT NULL,         -- bitmap of its functions' blocks
        readers TEXT NOT NULL,        -- JSON: the units that opened this data file
        checksum INTEGER NOT NULL     -- CRC-32 of outline and ids, which are unpacked only on demand
    )""",
    """CREATE TABLE snapshots (        -- the project at one time
        number INTEGER PRIMARY KEY,
        sources BLOB NOT NULL         -- bitmap of source numbers
    )""",
    # `fields` is JSON: the placements, and for each test a list of
    #   name, number, the sizes of its bitmaps of the blocks that it ran when it last passed and when it last failed,
    #   seconds without shared set-up, history (newest last: p passed, f failed, s skipped, k flaky),
    #   the snapshots that it last ran against, last passed against and began to fail against, when it last ran,
    #   its failure, the index of its placement, and whether some of its inputs may be missing.
    """CREATE TABLE test_files (       -- the records of the tests of one file, or of one Java package
        module TEXT PRIMARY KEY,      -- JSON: its name
        numbers BLOB NOT NULL,        -- bitmap of its tests' numbers
        checksum INTEGER NOT NULL,    -- CRC-32 of fields and bitmaps
        summary TEXT,                 -- JSON: when they passed, their files and scopes; NULL if they must be unpacked
        ran BLOB,                     -- with a summary, the bitmap of all that they ran
        fields BLOB NOT NULL,
        bitmaps BLOB NOT NULL         -- one after another
    )""",
    """CREATE TABLE steps (            -- work that later tests live on
        kind TEXT NOT NULL,           -- import, collection, start-up, fill, state, kept, loader or unwatched
        name TEXT NOT NULL,
        ran BLOB NOT NULL,            -- bitmap of its blocks
        users BLOB NOT NULL,          -- bitmap of the blocks whose runners may live on it
        fillers BLOB NOT NULL,        -- bitmap of the blocks at which a fill begins
        names TEXT NOT NULL,          -- those under which a fill keeps its result, with spaces between
        is_for_all INTEGER NOT NULL
    )""",
    """CREATE TABLE graphs (           -- fingerprints of the values that the imports left
        checksum INTEGER PRIMARY KEY, -- CRC-32 of the graph. `state` has it for each snapshot
        graph BLOB NOT NULL           -- zlib JSON
    )""",
    """CREATE TABLE shelf (            -- the other environments, in the order in which they last ran
        environment TEXT NOT NULL,    -- JSON, as in `meta`
        store BLOB NOT NULL           -- zlib: a whole store of that environment alone, with its own format number
    )""",
)


def bring_up_to_date(connection: sqlite3.Connection, found: int) -> None:
    """Create or migrate the tables, inside the caller's transaction."""
    if found == FORMAT:
        return
    if found:
        for number in range(found, FORMAT):
            MIGRATIONS[number](connection)
    else:
        for statement in TABLES:
            connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT}")
