-- Times are milliseconds since 1970. The records in `store/tables` say what each column means.

CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE workflows (
    id TEXT PRIMARY KEY,
    saved INTEGER NOT NULL,
    published INTEGER,
    digest TEXT NOT NULL,
    label TEXT,
    starts TEXT NOT NULL,
    tenant TEXT,
    concurrency INTEGER,
    event TEXT,
    alert TEXT,
    failures INTEGER NOT NULL,
    disabled_by TEXT,
    disabled_at INTEGER,
    note TEXT,
    suspended INTEGER NOT NULL,
    deleted INTEGER NOT NULL,
    file TEXT NOT NULL,
    search TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX workflows_listening ON workflows (event, id) WHERE event IS NOT NULL;
CREATE INDEX workflows_suspended ON workflows (id) WHERE suspended = 1;

CREATE TABLE versions (
    workflow TEXT NOT NULL,
    number INTEGER NOT NULL,
    saved_at INTEGER NOT NULL,
    path TEXT NOT NULL,
    definition TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (workflow, number)
) STRICT;

CREATE TABLE files (
    path TEXT PRIMARY KEY,
    digest TEXT,
    attached TEXT,
    workflow TEXT,
    problem TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE triggers (
    workflow TEXT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    start TEXT NOT NULL,
    zone TEXT NOT NULL,
    anchor INTEGER NOT NULL,
    active INTEGER NOT NULL,
    cursor INTEGER NOT NULL,
    floor INTEGER NOT NULL,
    pending INTEGER NOT NULL,
    due_at INTEGER,
    fault TEXT,
    revision INTEGER NOT NULL,
    PRIMARY KEY (workflow, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX triggers_due ON triggers (due_at, workflow, id) WHERE due_at IS NOT NULL;

CREATE TABLE ledger (
    id INTEGER PRIMARY KEY,
    workflow TEXT NOT NULL,
    trigger TEXT NOT NULL,
    slot INTEGER NOT NULL,
    slot_offset INTEGER NOT NULL,
    first INTEGER,
    first_offset INTEGER,
    outcome TEXT NOT NULL,
    cause TEXT NOT NULL,
    detail TEXT,
    instance INTEGER,
    anchor INTEGER NOT NULL,
    written_at INTEGER NOT NULL
) STRICT;
-- The slot leads, so that a herd's rows lie side by side.
CREATE UNIQUE INDEX ledger_spent ON ledger (slot, workflow, trigger) WHERE outcome <> 'missed';
CREATE INDEX ledger_by_workflow ON ledger (workflow, slot, id);

CREATE TABLE pruned (workflow TEXT PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE instances (
    id INTEGER PRIMARY KEY,
    workflow TEXT NOT NULL,
    version INTEGER NOT NULL,
    tenant TEXT NOT NULL,
    trigger TEXT,
    slot INTEGER,
    clock_offset INTEGER NOT NULL,
    previous_slot TEXT,
    origin TEXT NOT NULL,
    parent INTEGER,
    depth INTEGER NOT NULL,
    hushed INTEGER NOT NULL,
    alone INTEGER NOT NULL,
    backfill INTEGER NOT NULL,
    not_before INTEGER NOT NULL,
    data_key TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    status TEXT NOT NULL,
    held INTEGER NOT NULL,
    blocked INTEGER NOT NULL,
    wake_at INTEGER,
    late_at INTEGER,
    started_at INTEGER,
    ended_at INTEGER,
    error TEXT,
    progress TEXT NOT NULL,
    data TEXT NOT NULL,
    result TEXT
) STRICT;
CREATE INDEX instances_by_workflow ON instances (workflow, id);
CREATE INDEX instances_unfinished ON instances (workflow, held, data_key) WHERE ended_at IS NULL;
CREATE INDEX instances_waking ON instances (wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX instances_held ON instances (held, workflow, backfill, id) WHERE held = 1;
CREATE INDEX instances_blocked ON instances (blocked, workflow, id) WHERE blocked = 1;
CREATE INDEX instances_watched ON instances (late_at, id) WHERE late_at IS NOT NULL;
-- These two serve the lists, and leave out what a herd of healthy instances would have to write.
CREATE INDEX instances_by_tenant ON instances (tenant, id) WHERE tenant <> 'default';
CREATE INDEX instances_fallen ON instances (status, id) WHERE status IN ('failed', 'cancelled');

CREATE TABLE successes (
    workflow TEXT NOT NULL,
    tenant TEXT NOT NULL,
    instance INTEGER NOT NULL,
    slot TEXT NOT NULL,
    result TEXT,
    PRIMARY KEY (workflow, tenant)
) STRICT;

CREATE TABLE attempts (
    instance INTEGER NOT NULL,
    node INTEGER NOT NULL,
    number INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    pruned INTEGER NOT NULL,
    error TEXT,
    value TEXT,
    output TEXT,
    PRIMARY KEY (instance, node, number)
) STRICT;
CREATE INDEX attempts_kept ON attempts (started_at) WHERE pruned = 0;

CREATE TABLE leases (
    instance INTEGER NOT NULL,
    node INTEGER NOT NULL,
    number INTEGER NOT NULL,
    workflow TEXT NOT NULL,
    worker TEXT NOT NULL,
    renewed_at INTEGER NOT NULL,
    stopping INTEGER NOT NULL,
    recovering INTEGER NOT NULL,
    trace TEXT,
    PRIMARY KEY (instance, node)
) STRICT, WITHOUT ROWID;

CREATE TABLE state (
    workflow TEXT NOT NULL,
    tenant TEXT NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (workflow, tenant, key)
) STRICT;

CREATE TABLE state_changes (
    instance INTEGER NOT NULL,
    node INTEGER NOT NULL,
    name TEXT NOT NULL,
    request TEXT NOT NULL,
    answer TEXT NOT NULL,
    PRIMARY KEY (instance, node, name)
) STRICT;

CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    role TEXT NOT NULL,
    tenant TEXT,
    label TEXT,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE sessions (digest TEXT PRIMARY KEY, key TEXT, expires_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE requests (
    key TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    answer TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX requests_expiring ON requests (expires_at);
