DROP TABLE timetable_confirmation;
DROP TABLE timetable_dag;
DROP TABLE timetable_outcome;
DROP TABLE timetable_problem;
DROP TABLE timetable_record_version;
DROP TABLE timetable_uptime;
DROP TABLE timetable_wait;
CREATE TABLE timetable_confirmation (
	hostname VARCHAR(250) NOT NULL,
	at BIGINT NOT NULL,
	read_at TEXT NOT NULL,
	PRIMARY KEY (hostname)
);
CREATE TABLE timetable_dag (
	dag_id VARCHAR(250) NOT NULL,
	first_seen_at BIGINT NOT NULL,
	stored_at BIGINT NOT NULL,
	read_at TEXT,
	tracking TEXT,
	tracked_at BIGINT,
	rules VARCHAR(24),
	fresh_until BIGINT,
	progress TEXT,
	cleaned_until BIGINT,
	wake_at BIGINT NOT NULL,
	blocked BOOLEAN NOT NULL,
	alerts BOOLEAN NOT NULL,
	wanted_first BIGINT,
	wanted_last BIGINT,
	"plan" VARCHAR(100),
	planned_date TIMESTAMP,
	dag_hash VARCHAR(64),
	halted BOOLEAN,
	reserved INTEGER,
	waits_at BIGINT,
	PRIMARY KEY (dag_id)
);
INSERT INTO "timetable_dag" VALUES('demo',1803859200000000,1804071600000000,'{"bf61eeffa58b":1804071600000000,"3e400c1ec758":1804071600000000,"9a11a321d9dc":1804071600000000,"4489229fad06":1804071600000000,"4a893677354c":1804071600000000}','{"dag_hash":"ba4a7dfe05a84606baddcf289b7087bb","rules":"718e7cd2fd6bf0779dff3757","calendars":"eaec7639544193e38a6e1c17","code":"9575db12d2c860c3ec53cd42","last_rules":{"parts":[{"rule":{"kind":"rules","source":"bf61eeffa58b"},"grace":604800000000,"missed":"latest","zone":"UTC","calendar":{"kind":"amended","base":{"kind":"week"},"own":[{"name":"timetable_holidays","source":"3e400c1ec758"}],"until":21183},"blackouts":[{"name":"listed in timetable_blackouts","source":"9a11a321d9dc"}]},{"rule":{"kind":"daily","source":"4489229fad06"},"grace":604800000000,"missed":"all","zone":"UTC","calendar":{"kind":"amended","base":{"kind":"week"},"own":[{"name":"timetable_holidays","source":"3e400c1ec758"}],"until":21183},"blackouts":[{"name":"listed in timetable_blackouts","source":"9a11a321d9dc"}]}],"rows":{"bf61eeffa58b":{"kind":"rules","text":"[[{\"kind\":\"cron\",\"expressions\":[{\"minutes\":[0],\"hours\":[9],\"months\":[1,2,3,4,5,6,7,8,9,10,11,12]}]},[\"\",\"\",\"skip\",0],[1,null,\"{\\\"customer\\\":\\\"acme\\\"}\",null,null]]]"},"4489229fad06":{"kind":"times","groups":[{"times":[36000000000],"row":[1,null,"",null,null]}]}}},"followed_at":1804071615000000,"edits":{"since":{"5a02f8def3969fe2b3e402":1803859200000000,"adbab41969eda7378f6dece5b3e402":1803859200000000},"named":{"37c953ce79107b82b7e7cf0d":["81d4b47ddea675510d3b07d3"]},"moves":{"81d4b47ddea675510d3b07d3":["b1986d90fbf8",1804154400000000,1804158000000000]},"restrictions":{"3e400c1ec758":{"kind":"days"},"9a11a321d9dc":{"kind":"blackouts"}},"removals":[{"source":"3e400c1ec758","at":1804071600000000,"held":{"kind":"days","off":["400000000000518f.1.0."],"names":["Strike"]},"past":{"kind":"days"},"pending":1804086000000000}]}}',1804071615000000,'718e7cd2fd6bf0779dff3757',NULL,'{"deployed_at":1803859200000000,"decided_until":1804071615000000,"last_run_due":1804068000000000,"next_at":1804086000000000}',NULL,1804086000000000,0,0,1804086000000000,1804086000000000,'[1804086000000000,[1804086000000000,1804086000000000]]','2027-03-03 15:00:00.000000','ba4a7dfe05a84606baddcf289b7087bb',0,0,NULL);
CREATE TABLE timetable_outcome (
	dag_id VARCHAR(250) NOT NULL,
	"key" VARCHAR(24) NOT NULL,
	alias VARCHAR(24),
	written BIGINT NOT NULL,
	at BIGINT NOT NULL,
	state VARCHAR(20) NOT NULL,
	reason TEXT NOT NULL,
	conf_key VARCHAR(24) NOT NULL,
	row_id TEXT,
	label TEXT,
	run_id VARCHAR(250),
	interval_start BIGINT,
	interval_end BIGINT,
	decided_at BIGINT NOT NULL,
	series VARCHAR(24),
	series_end BIGINT,
	reason_code VARCHAR(40),
	key_value TEXT,
	PRIMARY KEY (dag_id, "key")
);
INSERT INTO "timetable_outcome" VALUES('demo','93686df374fbed1ad314ea45','4f954a5f15b73b539e6d4783',1803884400000000,1803884400000000,'success','','dafe414d5dbc233e82ec6a0f','1',NULL,'scheduled 2027-03-01 07:00',1803884400000000,1803884400000000,1803884400000000,'dafe414d5dbc',1803884400000000,NULL,NULL);
INSERT INTO "timetable_outcome" VALUES('demo','d88d7ba31e579bf1606ea0b0','85de841523e616bf07f734de',1803891600000000,1803891600000000,'success','','2e3d3e3afef5a77a1da1b5f5','1',NULL,'scheduled 2027-03-01 09:00',1803891600000000,1803891600000000,1803891600000000,'2e3d3e3afef5',1803891600000000,NULL,NULL);
INSERT INTO "timetable_outcome" VALUES('demo','51b445a67024a2183473d60a','aacc79f0d39a0c58f92323c2',1803895200000000,1803895200000000,'success','','b1986d90fbf85478afb018e3','1',NULL,'scheduled 2027-03-01 10:00',1803895200000000,1803895200000000,1803895200000000,'b1986d90fbf8',1803895200000000,NULL,NULL);
INSERT INTO "timetable_outcome" VALUES('demo','f9318beb3affd8398b67537d','1d4b3f1248cde06a29868a9e',1803970800000000,1803970800000000,'excluded','Strike (timetable_holidays)','b1986d90fbf85478afb018e3','2',NULL,NULL,NULL,NULL,1803970800000000,'b1986d90fbf8',NULL,'holiday',NULL);
INSERT INTO "timetable_outcome" VALUES('demo','d21030b7abb8ccc3a1ae2e3c','557731203d1be580d72b0898',1803978000000000,1803978000000000,'excluded','Strike (timetable_holidays)','2e3d3e3afef5a77a1da1b5f5','1',NULL,NULL,NULL,NULL,1803978000000000,'2e3d3e3afef5',NULL,'holiday',NULL);
INSERT INTO "timetable_outcome" VALUES('demo','7c6844524cdcf3dd011da0aa','051ad7e4c03b47f991a06b86',1803981600000000,1803981600000000,'excluded','Strike (timetable_holidays)','b1986d90fbf85478afb018e3','1',NULL,NULL,NULL,NULL,1803981600000000,'b1986d90fbf8',NULL,'holiday',NULL);
INSERT INTO "timetable_outcome" VALUES('demo','fdfb5443f6d96dbe8ace7ec5','795ff15acf0450363e32b412',1804064400000000,1804064400000000,'success','','2e3d3e3afef5a77a1da1b5f5','1',NULL,'scheduled 2027-03-03 09:00',1804064400000000,1804064400000000,1804064400000000,'2e3d3e3afef5',1804064400000000,NULL,NULL);
INSERT INTO "timetable_outcome" VALUES('demo','32e0f145c2837482389cc104','3e24e015cc5f15da70375efb',1804068000000000,1804068000000000,'success','','b1986d90fbf85478afb018e3','1',NULL,'scheduled 2027-03-03 10:00',1804068000000000,1804068000000000,1804068000000000,'b1986d90fbf8',1804068000000000,NULL,NULL);
CREATE TABLE timetable_problem (
	dag_id VARCHAR(250) NOT NULL,
	"key" VARCHAR(24) NOT NULL,
	kind VARCHAR(20) NOT NULL,
	problem TEXT NOT NULL,
	found_at BIGINT NOT NULL,
	reported_at BIGINT,
	PRIMARY KEY (dag_id, "key")
);
CREATE TABLE timetable_record_version (
	version INTEGER NOT NULL,
	PRIMARY KEY (version)
);
INSERT INTO "timetable_record_version" VALUES(2);
CREATE TABLE timetable_uptime (
	name VARCHAR(24) NOT NULL,
	first_at BIGINT NOT NULL,
	last_at BIGINT NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "timetable_uptime" VALUES('1803859200000000',1803859200000000,1804075200000000);
CREATE TABLE timetable_wait (
	dag_id VARCHAR(250) NOT NULL,
	"key" VARCHAR(24) NOT NULL,
	alias VARCHAR(24),
	kind VARCHAR(20) NOT NULL,
	series VARCHAR(24) NOT NULL,
	conf_key VARCHAR(24) NOT NULL,
	at BIGINT NOT NULL,
	written BIGINT NOT NULL,
	interval_end BIGINT NOT NULL,
	changed_at BIGINT NOT NULL,
	is_event BOOLEAN NOT NULL,
	row_id TEXT NOT NULL,
	label TEXT,
	key_value TEXT,
	reason TEXT,
	reason_code VARCHAR(40),
	until BIGINT,
	awaited_dag_id VARCHAR(250),
	awaited_run_id VARCHAR(250),
	awaited_key VARCHAR(24),
	awaited_state VARCHAR(50),
	awaited_date TIMESTAMP,
	awaited_version BIGINT,
	PRIMARY KEY (dag_id, "key")
);
CREATE INDEX timetable_outcome_run_id ON timetable_outcome (dag_id, run_id);
CREATE INDEX timetable_outcome_state ON timetable_outcome (state, decided_at);
CREATE INDEX timetable_outcome_at ON timetable_outcome (dag_id, at);
CREATE INDEX timetable_outcome_written ON timetable_outcome (dag_id, written);
CREATE INDEX timetable_outcome_conf_key ON timetable_outcome (dag_id, conf_key, at);
CREATE INDEX timetable_outcome_alias ON timetable_outcome (dag_id, alias);
CREATE INDEX timetable_outcome_series ON timetable_outcome (dag_id, series, series_end);
CREATE INDEX timetable_problem_reported_at ON timetable_problem (dag_id, reported_at);
