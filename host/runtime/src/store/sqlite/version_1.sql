-- Times are milliseconds since 1970.

-- The bytes that the grants made to a name belong to.
CREATE TABLE pins (
    name TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    manifest TEXT NOT NULL
) STRICT;

CREATE TABLE grants (
    plugin TEXT NOT NULL,
    digest TEXT NOT NULL, -- empty for built-in plugins, which keep their grants across upgrades
    workspace BLOB NOT NULL, -- empty where there is none
    session TEXT NOT NULL, -- empty unless the grant ends with one
    capability TEXT NOT NULL,
    source TEXT NOT NULL,
    expires INTEGER NOT NULL,
    PRIMARY KEY (plugin, digest, workspace, session, capability)
) STRICT, WITHOUT ROWID;

-- What each secret is bound to, and where its value is. No value is ever in the store.
CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    binding TEXT NOT NULL,
    slot TEXT NOT NULL
) STRICT;

CREATE TABLE questions (
    id TEXT NOT NULL UNIQUE,
    call TEXT NOT NULL UNIQUE, -- a hash that identical calls share
    expires INTEGER NOT NULL,
    question TEXT NOT NULL,
    answer TEXT,
    answered_by TEXT
) STRICT;
CREATE INDEX questions_answered ON questions (expires) WHERE answer IS NOT NULL;

-- The sealed changes that a question is about, and the reply that is held until they land.
CREATE TABLE proposals (
    question TEXT PRIMARY KEY REFERENCES questions (id) ON DELETE CASCADE,
    reply TEXT NOT NULL,
    changes BLOB NOT NULL
) STRICT;

-- The replies of calls whose changes were approved while the caller was away.
CREATE TABLE replies (
    call TEXT PRIMARY KEY,
    expires INTEGER NOT NULL,
    reply TEXT NOT NULL
) STRICT;

-- The journal of commits, which is also the undo history.
CREATE TABLE changes (
    id TEXT PRIMARY KEY,
    committed INTEGER NOT NULL, -- 0 from before the first file is touched until after the last
    time INTEGER NOT NULL,
    workspace BLOB NOT NULL,
    undone_by TEXT,
    total_size INTEGER NOT NULL, -- of this change set and every earlier one
    record TEXT NOT NULL
) STRICT;
CREATE INDEX changes_in_progress ON changes (id) WHERE committed = 0;
CREATE INDEX changes_by_time ON changes (time);
CREATE INDEX changes_by_total_size ON changes (total_size);

CREATE TABLE change_sets (
    id TEXT PRIMARY KEY REFERENCES changes (id) ON DELETE CASCADE,
    changes BLOB NOT NULL
) STRICT;

CREATE TABLE state (
    plugin TEXT NOT NULL,
    session TEXT NOT NULL, -- empty for durable state
    key TEXT NOT NULL,
    expires INTEGER NOT NULL,
    size INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (plugin, session, key)
) STRICT;
CREATE INDEX state_of_sessions ON state (expires) WHERE session != '';

-- Kept up by triggers, so that checking the limit does not read the whole state.
CREATE TABLE state_sizes (plugin TEXT PRIMARY KEY, size INTEGER NOT NULL) STRICT;
CREATE TRIGGER state_added AFTER INSERT ON state BEGIN
    INSERT INTO state_sizes VALUES (new.plugin, new.size) ON CONFLICT DO UPDATE SET size = size + new.size;
END;
CREATE TRIGGER state_removed AFTER DELETE ON state BEGIN
    UPDATE state_sizes SET size = size - old.size WHERE plugin = old.plugin;
END
