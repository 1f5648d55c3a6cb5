-- The rows of a site whose instances were under way when the first release was killed.
INSERT INTO "attempts" VALUES(1,0,1,'completed',1798761600000,1798761600000,0,NULL,'{"exit_code":0,"stdout":"first of 1\n","stderr":""}','{"stdout":{"head":"first of 1\n","cut":0,"tail":""},"stderr":{"head":"","cut":0,"tail":""}}');
INSERT INTO "attempts" VALUES(1,1,1,'completed',1798761600000,1798761600000,0,NULL,'"first of 1"',NULL);
INSERT INTO "attempts" VALUES(2,0,1,'failed',1798761600000,1798761600000,0,'Error: not yet (at later.yaml:3)',NULL,NULL);
INSERT INTO "attempts" VALUES(5,0,1,'completed',1798761600000,1798761600000,0,NULL,'{"exit_code":0,"stdout":"first of 5\n","stderr":""}','{"stdout":{"head":"first of 5\n","cut":0,"tail":""},"stderr":{"head":"","cut":0,"tail":""}}');
INSERT INTO "attempts" VALUES(5,1,1,'running',1798761600000,NULL,0,NULL,NULL,NULL);
INSERT INTO "files" VALUES('/srv/workflows/job.yaml','46c799c10d2fa1e57f2acf35f28c04f2',NULL,'job',NULL);
INSERT INTO "files" VALUES('/srv/workflows/later.yaml','437e6152ebf18f27049e5d71d6b238aa',NULL,'later',NULL);
INSERT INTO "files" VALUES('/srv/workflows/single.yaml','ea89161f6f4fe09181cc7bc606b19fe0',NULL,'single',NULL);
INSERT INTO "instances" VALUES(1,'job',1,'default','n_start',NULL,0,NULL,'hand',NULL,0,0,0,0,0,'79148d95b812ec2f31db91ff5ff753da',1798761600000,'completed',0,0,NULL,NULL,1798761600000,1798761600000,NULL,'{"nodes":[["completed",1,0],["completed",1,0]]}','{}','"first of 1"');
INSERT INTO "instances" VALUES(2,'later',1,'default','n_start',NULL,0,NULL,'hand',NULL,0,0,0,0,0,'79148d95b812ec2f31db91ff5ff753da',1798761600000,'running',0,0,1798765200000,NULL,1798761600000,NULL,NULL,'{"nodes":[[{"delayed":1798765200000},1,0]]}','{}',NULL);
INSERT INTO "instances" VALUES(3,'single',1,'acme','n_start',NULL,0,NULL,'hand',NULL,0,0,0,0,0,'d8229d0200723fa8c2af37351f950781',1798761600000,'waiting',0,0,NULL,NULL,1798761600000,NULL,NULL,'{"nodes":[[{"waiting":1798761600000},0,0],["pending",0,0]]}','{}',NULL);
INSERT INTO "instances" VALUES(4,'single',1,'acme','n_start',NULL,0,NULL,'hand',NULL,0,0,0,0,0,'d8229d0200723fa8c2af37351f950781',1798761600000,'queued',1,0,NULL,NULL,NULL,NULL,NULL,'{}','{}',NULL);
INSERT INTO "instances" VALUES(5,'job',1,'default','n_start',NULL,0,NULL,'hand',NULL,0,0,0,0,0,'d342a80850e35a76e77a636b3972200e',1798761600000,'running',0,0,NULL,NULL,1798761600000,NULL,NULL,'{"nodes":[["completed",1,0],["running",1,0]]}','{"hangs":true}',NULL);
INSERT INTO "instances" VALUES(6,'job',1,'default','n_start',NULL,0,NULL,'hand',NULL,0,0,0,0,0,'79148d95b812ec2f31db91ff5ff753da',1798761600000,'queued',0,1,NULL,NULL,NULL,NULL,NULL,'{"nodes":[["ready",0,0],["pending",0,0]]}','{}',NULL);
INSERT INTO "leases" VALUES(5,1,1,'job','f251f6f6974ee723',1798761600000,0,0,NULL);
INSERT INTO "settings" VALUES('keep_instances','forever');
INSERT INTO "settings" VALUES('keep_ledger','forever');
INSERT INTO "settings" VALUES('keep_output','forever');
INSERT INTO "settings" VALUES('last.instance','6');
INSERT INTO "settings" VALUES('max_running_steps','1');
INSERT INTO "settings" VALUES('site.rehearsal','true');
INSERT INTO "settings" VALUES('site.uid','9a5570db7d034dda31622211ca01b176');
INSERT INTO "settings" VALUES('timezone','UTC');
INSERT INTO "versions" VALUES('job',1,1798761600000,'/srv/workflows/job.yaml','{"id":"job","format":"yaml","triggers":[{"id":"n_start","start":{"type":"start"},"text":"Start"}],"nodes":[{"id":"n_one","action":{"step":{"kind":"command","config":{"run":"echo \"first of $DOWNBEAT_INSTANCE\"","args":[],"env":[],"cwd":"/","stdin":null}}},"flows":[{}],"reads":[]},{"id":"n_two","action":{"step":{"kind":"script","config":{"code":"if (context.payload.hangs && attempt.number === 1) await new Promise((done) => setTimeout(done, 500000));\nreturn context.steps.n_one.stdout.trim();\n","line":9,"verbatim":true}}},"flows":[{"from":0}],"reads":null,"options":{"label":null,"timeout":null,"retry":{"attempts":2,"delay":1000,"backoff":"fixed","max_delay":3600000},"group":null,"role":"main"}}]}','nodes:
  n_start: {type: start}
  n_one: {type: command, config: {run: ''echo "first of $DOWNBEAT_INSTANCE"'', cwd: /}}
  n_two:
    type: script
    retry: {attempts: 2, delay: 1s}
    config:
      code: |
        if (context.payload.hangs && attempt.number === 1) await new Promise((done) => setTimeout(done, 500000));
        return context.steps.n_one.stdout.trim();
');
INSERT INTO "versions" VALUES('later',1,1798761600000,'/srv/workflows/later.yaml','{"id":"later","format":"yaml","triggers":[{"id":"n_start","start":{"type":"start"},"text":"Start"}],"nodes":[{"id":"n_try","action":{"step":{"kind":"script","config":{"code":"if (attempt.number === 1) throw new Error(\"not yet\"); return \"second try\";","line":3,"verbatim":true}}},"flows":[{}],"reads":null,"options":{"label":null,"timeout":null,"retry":{"attempts":2,"delay":3600000,"backoff":"fixed","max_delay":3600000},"group":null,"role":"main"}}]}','nodes:
  n_start: {type: start}
  n_try: {type: script, retry: {attempts: 2, delay: 1h}, config: {code: ''if (attempt.number === 1) throw new Error("not yet"); return "second try";''}}
');
INSERT INTO "versions" VALUES('single',1,1798761600000,'/srv/workflows/single.yaml','{"id":"single","format":"yaml","tenant":"acme","concurrency":1,"names_previous":true,"triggers":[{"id":"n_start","start":{"type":"start"},"text":"Start"}],"nodes":[{"id":"n_ask","action":{"wait":null},"flows":[{}],"reads":[]},{"id":"n_pay","action":{"step":{"kind":"script","config":{"code":"return context.previous.success?.result ?? \"paid first\";","line":6,"verbatim":true}}},"flows":[{"from":0,"when":{"expression":"steps.n_ask.approved"}}],"reads":null}]}','concurrency: 1
tenant: acme
nodes:
  n_start: {type: start}
  n_ask: {type: wait}
  n_pay: {type: script, config: {code: ''return context.previous.success?.result ?? "paid first";''}}
flows: [{from: n_start, to: n_ask}, {from: n_ask, to: n_pay, when: steps.n_ask.approved}]
');
INSERT INTO "workflows" VALUES('job',1,1,'725739491db7bb26328b57dd6e43a081',NULL,'[{"type":"start","text":"Start","words":null}]',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,0,'/srv/workflows/job.yaml','job start');
INSERT INTO "workflows" VALUES('later',1,1,'0e78238f55621afb17554e68fc4e35f0',NULL,'[{"type":"start","text":"Start","words":null}]',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,0,'/srv/workflows/later.yaml','later start');
INSERT INTO "workflows" VALUES('single',1,1,'b3702b797d39a5af19d33927281f59f3',NULL,'[{"type":"start","text":"Start","words":null}]','acme',1,NULL,NULL,0,NULL,NULL,NULL,0,0,'/srv/workflows/single.yaml','single start');
