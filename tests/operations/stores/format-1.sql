-- A dump of a small site, as the first release wrote it.
PRAGMA application_id = 1148076660;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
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
INSERT INTO "attempts" VALUES(1,0,1,'completed',1799064000000,1799064000000,0,NULL,'1',NULL);
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    digest TEXT,
    attached TEXT,
    workflow TEXT,
    problem TEXT
) STRICT, WITHOUT ROWID;
INSERT INTO "files" VALUES('/srv/workflows/audit.yaml','de1789d3176cf4c10da0516f96f4d040',NULL,'audit',NULL);
INSERT INTO "files" VALUES('/srv/workflows/notify.yaml','4678a259f8739336cc58916379ccc62c',NULL,'notify',NULL);
INSERT INTO "files" VALUES('/srv/workflows/report.yaml','b97e02d1666de813de6d51667badabfc',NULL,'report',NULL);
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
INSERT INTO "instances" VALUES(1,'report',1,'default','n_start',1799038800000,3600,NULL,'slot',NULL,0,0,1,0,1799038835612,'79148d95b812ec2f31db91ff5ff753da',1799064000000,'waiting',0,0,NULL,NULL,1799064000000,NULL,NULL,'{"nodes":[["completed",1,0],[{"waiting":1799064000000},0,0],["pending",0,0],["pending",0,0]]}','{}',NULL);
INSERT INTO "instances" VALUES(2,'report',1,'default','n_start',1799125200000,3600,'2027-01-04T06:00:00+01:00','slot',NULL,0,0,1,0,1799125243415,'79148d95b812ec2f31db91ff5ff753da',1799150400000,'queued',1,0,NULL,NULL,NULL,NULL,NULL,'{}','{}',NULL);
CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    role TEXT NOT NULL,
    tenant TEXT,
    label TEXT,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT, WITHOUT ROWID;
INSERT INTO "keys" VALUES('4af1b553ea03','a1f9c91adccea42ec682ea40cb576aa2','operator',NULL,NULL,1798272265685,NULL);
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
INSERT INTO "ledger" VALUES(1,'report','n_start',1798779600000,3600,NULL,NULL,'skipped','moved','2027-01-04T06:00:00+01:00',NULL,1798675200000,1799064000000);
INSERT INTO "ledger" VALUES(2,'report','n_start',1798866000000,3600,NULL,NULL,'skipped','moved','2027-01-04T06:00:00+01:00',NULL,1798675200000,1799064000000);
INSERT INTO "ledger" VALUES(3,'report','n_start',1798952400000,3600,NULL,NULL,'skipped','moved','2027-01-04T06:00:00+01:00',NULL,1798675200000,1799064000000);
INSERT INTO "ledger" VALUES(4,'report','n_start',1799038800000,3600,NULL,NULL,'started','due','2027-01-01T06:00:00+01:00 and 2 more',1,1798675200000,1799064000000);
INSERT INTO "ledger" VALUES(5,'report','n_start',1799125200000,3600,NULL,NULL,'started','due',NULL,2,1798675200000,1799150400000);
CREATE TABLE pruned (workflow TEXT PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE requests (
    key TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    answer TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE sessions (digest TEXT PRIMARY KEY, key TEXT, expires_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO "settings" VALUES('cursor.latest','1799125200000');
INSERT INTO "settings" VALUES('keep_instances','forever');
INSERT INTO "settings" VALUES('keep_ledger','forever');
INSERT INTO "settings" VALUES('keep_output','forever');
INSERT INTO "settings" VALUES('last.instance','2');
INSERT INTO "settings" VALUES('last.ledger','5');
INSERT INTO "settings" VALUES('last.revision','3');
INSERT INTO "settings" VALUES('site.rehearsal','true');
INSERT INTO "settings" VALUES('site.uid','58dc81b35cee11770fb522608a54a628');
INSERT INTO "settings" VALUES('stamp.scheduled_start','scheduled_start 0.1.0 2026f');
INSERT INTO "settings" VALUES('timezone','Etc/UTC');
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
CREATE TABLE successes (
    workflow TEXT NOT NULL,
    tenant TEXT NOT NULL,
    instance INTEGER NOT NULL,
    slot TEXT NOT NULL,
    result TEXT,
    PRIMARY KEY (workflow, tenant)
) STRICT;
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
INSERT INTO "triggers" VALUES('report','n_start','scheduled_start','{"type":"scheduled_start","settings":{"first":"2027-01-01T06:00","repeat":"P1D"},"timezone":"Europe/Paris","until":"2027-12-31","working_days":{"weekdays":31,"off":[[20819,20819]],"otherwise":"next"},"jitter":60000,"overlap":"queue"}','Europe/Paris',1798675200000,1,1799125200000,1798675200000,0,1799211600000,NULL,3);
CREATE TABLE versions (
    workflow TEXT NOT NULL,
    number INTEGER NOT NULL,
    saved_at INTEGER NOT NULL,
    path TEXT NOT NULL,
    definition TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (workflow, number)
) STRICT;
INSERT INTO "versions" VALUES('audit',1,1798675200000,'/srv/workflows/audit.yaml','{"id":"audit","format":"yaml","triggers":[{"id":"n_start","start":{"type":"event_start","settings":{"event":"reported"}},"text":"Start (event_start: reported)","words":"On the event reported"}],"nodes":[]}','nodes: {n_start: {type: event_start, config: {event: reported}}}
');
INSERT INTO "versions" VALUES('notify',1,1798675200000,'/srv/workflows/notify.yaml','{"id":"notify","format":"yaml","triggers":[{"id":"n_start","start":{"type":"start"},"text":"Start"}],"nodes":[{"id":"n_say","action":{"step":{"kind":"command","config":{"run":"echo","args":[],"env":[],"cwd":null,"stdin":null}}},"flows":[{}],"reads":[]}]}','nodes:
  n_start: {type: start}
  n_say: {type: command, config: {run: echo}}
');
INSERT INTO "versions" VALUES('report',1,1798675200000,'/srv/workflows/report.yaml','{"id":"report","format":"yaml","alert":{"workflow":"notify","on":["failed"],"late_after":null},"pause_after":3,"names_previous":true,"triggers":[{"id":"n_start","start":{"type":"scheduled_start","settings":{"first":"2027-01-01T06:00","repeat":"P1D"},"timezone":"Europe/Paris","until":"2027-12-31","working_days":{"weekdays":31,"off":[[20819,20819]],"otherwise":"next"},"jitter":60000,"overlap":"queue"},"text":"Start (scheduled_start: R/2027-01-01T06:00/P1D)","words":"Every day from Friday 1 January 2027 at 06:00, or else on the next working day, until 2027-12-31"}],"nodes":[{"id":"n_count","action":{"step":{"kind":"script","config":{"code":"return (context.previous.success?.result.count ?? 0) + 1","line":11,"verbatim":true}}},"flows":[{}],"reads":null,"options":{"label":null,"timeout":null,"retry":{"attempts":2,"delay":1000,"backoff":"fixed","max_delay":3600000},"group":null,"role":"main"}},{"id":"n_hold","action":{"wait":null},"flows":[{"from":0}],"reads":[]},{"id":"n_tell","action":{"emit":{"event":"reported","data":{"count":"{{ steps.n_count }}"}}},"flows":[{"from":1}],"reads":[0]},{"id":"n_sum","action":{"step":{"kind":"script","config":{"code":"return {count: context.steps.n_count}","line":15,"verbatim":true}}},"flows":[{"from":2}],"reads":null}]}','alert: {workflow: notify, on: [failed]}
pause_after: 3
nodes:
  n_start:
    type: scheduled_start
    config:
      {first: ''2027-01-01T06:00'', repeat: P1D, timezone: Europe/Paris, until: 2027-12-31, overlap: queue, jitter: 1m,
       working_days: {except: 2027-01-01, otherwise: next}}
  n_count:
    type: script
    config: {code: ''return (context.previous.success?.result.count ?? 0) + 1''}
    retry: {attempts: 2}
  n_hold: {type: wait}
  n_tell: {type: emit, config: {event: reported, data: {count: ''{{ steps.n_count }}''}}}
  n_sum: {type: script, config: {code: ''return {count: context.steps.n_count}''}}
');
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
INSERT INTO "workflows" VALUES('audit',1,1,'051ed19f596a447eed2ee408e2d4c590',NULL,'[{"type":"event_start","text":"Start (event_start: reported)","words":"On the event reported"}]',NULL,NULL,'reported',NULL,0,NULL,NULL,NULL,0,0,'/srv/workflows/audit.yaml','audit start (event_start: reported)');
INSERT INTO "workflows" VALUES('notify',1,1,'08b48d64b3672d86236cf50b383f55b6',NULL,'[{"type":"start","text":"Start","words":null}]',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,0,'/srv/workflows/notify.yaml','notify start');
INSERT INTO "workflows" VALUES('report',1,1,'cc3496b69f3ef25ea5c12a21736be362',NULL,'[{"type":"scheduled_start","text":"Start (scheduled_start: R/2027-01-01T06:00/P1D)","words":"Every day from Friday 1 January 2027 at 06:00, or else on the next working day, until 2027-12-31"}]',NULL,NULL,NULL,'{"workflow":"notify","on":["failed"],"late_after":null}',0,NULL,NULL,NULL,0,0,'/srv/workflows/report.yaml','report start (scheduled_start: r/2027-01-01t06:00/p1d)');
CREATE INDEX workflows_listening ON workflows (event, id) WHERE event IS NOT NULL;
CREATE INDEX workflows_suspended ON workflows (id) WHERE suspended = 1;
CREATE INDEX triggers_due ON triggers (due_at, workflow, id) WHERE due_at IS NOT NULL;
CREATE UNIQUE INDEX ledger_spent ON ledger (slot, workflow, trigger) WHERE outcome <> 'missed';
CREATE INDEX ledger_by_workflow ON ledger (workflow, slot, id);
CREATE INDEX instances_by_workflow ON instances (workflow, id);
CREATE INDEX instances_unfinished ON instances (workflow, held, data_key) WHERE ended_at IS NULL;
CREATE INDEX instances_waking ON instances (wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX instances_held ON instances (held, workflow, backfill, id) WHERE held = 1;
CREATE INDEX instances_blocked ON instances (blocked, workflow, id) WHERE blocked = 1;
CREATE INDEX instances_watched ON instances (late_at, id) WHERE late_at IS NOT NULL;
CREATE INDEX instances_by_tenant ON instances (tenant, id) WHERE tenant <> 'default';
CREATE INDEX instances_fallen ON instances (status, id) WHERE status IN ('failed', 'cancelled');
CREATE INDEX attempts_kept ON attempts (started_at) WHERE pruned = 0;
CREATE INDEX requests_expiring ON requests (expires_at);
COMMIT;
