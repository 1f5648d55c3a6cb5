-- Times are milliseconds since 1970. The records in `store/tables` say what each column means.
-- Names compare byte by byte, as in SQLite, whatever the database's locale.

CREATE TABLE format (number BIGINT NOT NULL);
INSERT INTO format VALUES (0);

CREATE TABLE settings (key TEXT COLLATE "C" PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE workflows (
    id TEXT COLLATE "C" PRIMARY KEY,
    saved BIGINT NOT NULL,
    published BIGINT,
    digest TEXT COLLATE "C" NOT NULL,
    label TEXT,
    starts TEXT NOT NULL,
    tenant TEXT COLLATE "C",
    concurrency BIGINT,
    event TEXT COLLATE "C",
    alert TEXT,
    failures BIGINT NOT NULL,
    disabled_by TEXT COLLATE "C",
    disabled_at BIGINT,
    note TEXT,
    suspended BIGINT NOT NULL,
    deleted BIGINT NOT NULL,
    file TEXT NOT NULL,
    search TEXT NOT NULL
);
CREATE INDEX workflows_listening ON workflows (event, id) WHERE event IS NOT NULL;
CREATE INDEX workflows_suspended ON workflows (id) WHERE suspended = 1;

CREATE TABLE versions (
    workflow TEXT COLLATE "C" NOT NULL,
    number BIGINT NOT NULL,
    saved_at BIGINT NOT NULL,
    path TEXT COLLATE "C" NOT NULL,
    definition TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (workflow, number)
);

CREATE TABLE files (
    path TEXT COLLATE "C" PRIMARY KEY,
    digest TEXT COLLATE "C",
    attached TEXT,
    workflow TEXT COLLATE "C",
    problem TEXT
);

CREATE TABLE triggers (
    workflow TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    start TEXT NOT NULL,
    zone TEXT COLLATE "C" NOT NULL,
    anchor BIGINT NOT NULL,
    active BIGINT NOT NULL,
    cursor BIGINT NOT NULL,
    floor BIGINT NOT NULL,
    pending BIGINT NOT NULL,
    due_at BIGINT,
    fault TEXT,
    revision BIGINT NOT NULL,
    PRIMARY KEY (workflow, id)
);
CREATE INDEX triggers_due ON triggers (due_at, workflow, id) WHERE due_at IS NOT NULL;

CREATE TABLE ledger (
    id BIGINT PRIMARY KEY,
    workflow TEXT COLLATE "C" NOT NULL,
    trigger TEXT COLLATE "C" NOT NULL,
    slot BIGINT NOT NULL,
    slot_offset BIGINT NOT NULL,
    first BIGINT,
    first_offset BIGINT,
    outcome TEXT COLLATE "C" NOT NULL,
    cause TEXT COLLATE "C" NOT NULL,
    detail TEXT,
    instance BIGINT,
    anchor BIGINT NOT NULL,
    written_at BIGINT NOT NULL
);
-- The slot leads, so that a herd's rows lie side by side.
CREATE UNIQUE INDEX ledger_spent ON ledger (slot, workflow, trigger) WHERE outcome <> 'missed';
CREATE INDEX ledger_by_workflow ON ledger (workflow, slot, id);

CREATE TABLE pruned (workflow TEXT COLLATE "C" PRIMARY KEY, first BIGINT NOT NULL, last BIGINT NOT NULL);

CREATE TABLE instances (
    id BIGINT PRIMARY KEY,
    workflow TEXT COLLATE "C" NOT NULL,
    version BIGINT NOT NULL,
    tenant TEXT COLLATE "C" NOT NULL,
    trigger TEXT COLLATE "C",
    slot BIGINT,
    clock_offset BIGINT NOT NULL,
    previous_slot TEXT,
    origin TEXT COLLATE "C" NOT NULL,
    parent BIGINT,
    depth BIGINT NOT NULL,
    hushed BIGINT NOT NULL,
    alone BIGINT NOT NULL,
    backfill BIGINT NOT NULL,
    not_before BIGINT NOT NULL,
    data_key TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    status TEXT COLLATE "C" NOT NULL,
    held BIGINT NOT NULL,
    blocked BIGINT NOT NULL,
    wake_at BIGINT,
    late_at BIGINT,
    started_at BIGINT,
    ended_at BIGINT,
    error TEXT,
    progress TEXT NOT NULL,
    data TEXT NOT NULL,
    result TEXT
);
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
    workflow TEXT COLLATE "C" NOT NULL,
    tenant TEXT COLLATE "C" NOT NULL,
    instance BIGINT NOT NULL,
    slot TEXT NOT NULL,
    result TEXT,
    PRIMARY KEY (workflow, tenant)
);

CREATE TABLE attempts (
    instance BIGINT NOT NULL,
    node BIGINT NOT NULL,
    number BIGINT NOT NULL,
    outcome TEXT COLLATE "C" NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT,
    pruned BIGINT NOT NULL,
    error TEXT,
    value TEXT,
    output TEXT,
    PRIMARY KEY (instance, node, number)
);
CREATE INDEX attempts_kept ON attempts (started_at) WHERE pruned = 0;

CREATE TABLE leases (
    instance BIGINT NOT NULL,
    node BIGINT NOT NULL,
    number BIGINT NOT NULL,
    workflow TEXT COLLATE "C" NOT NULL,
    worker TEXT COLLATE "C" NOT NULL,
    renewed_at BIGINT NOT NULL,
    stopping BIGINT NOT NULL,
    recovering BIGINT NOT NULL,
    trace TEXT,
    PRIMARY KEY (instance, node)
);

CREATE TABLE state (
    workflow TEXT COLLATE "C" NOT NULL,
    tenant TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    version BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (workflow, tenant, key)
);

CREATE TABLE state_changes (
    instance BIGINT NOT NULL,
    node BIGINT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    request TEXT NOT NULL,
    answer TEXT NOT NULL,
    PRIMARY KEY (instance, node, name)
);

CREATE TABLE keys (
    id TEXT COLLATE "C" PRIMARY KEY,
    digest TEXT COLLATE "C" NOT NULL,
    role TEXT COLLATE "C" NOT NULL,
    tenant TEXT COLLATE "C",
    label TEXT,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

CREATE TABLE sessions (digest TEXT COLLATE "C" PRIMARY KEY, key TEXT COLLATE "C", expires_at BIGINT NOT NULL);

CREATE TABLE requests (
    key TEXT COLLATE "C" PRIMARY KEY,
    digest TEXT COLLATE "C" NOT NULL,
    answer TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX requests_expiring ON requests (expires_at);
