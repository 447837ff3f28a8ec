BEGIN TRANSACTION;
CREATE TABLE knowtrace_answers (
	arrival INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	student TEXT NOT NULL, 
	skills TEXT NOT NULL, 
	correct SMALLINT NOT NULL, 
	item TEXT, 
	context TEXT, 
	sent_time DOUBLE, 
	time DOUBLE NOT NULL, 
	p_correct DOUBLE, 
	model TEXT, 
	PRIMARY KEY (arrival), 
	UNIQUE (id)
);
INSERT INTO "knowtrace_answers" VALUES(1,'import-53968cbfa87621f58721-0','s001','add fractions',0,NULL,NULL,0.0,0.0,NULL,NULL);
INSERT INTO "knowtrace_answers" VALUES(2,'import-53968cbfa87621f58721-1','s001','add fractions',0,NULL,NULL,0.0,0.0,NULL,NULL);
INSERT INTO "knowtrace_answers" VALUES(3,'import-53968cbfa87621f58721-2','s001','add fractions',1,NULL,NULL,0.0,0.0,NULL,NULL);
INSERT INTO "knowtrace_answers" VALUES(4,'import-53968cbfa87621f58721-3','s001','add fractions',0,NULL,NULL,0.0,0.0,NULL,NULL);
INSERT INTO "knowtrace_answers" VALUES(5,'import-53968cbfa87621f58721-4','s001','add fractions',0,NULL,NULL,0.0,0.0,NULL,NULL);
INSERT INTO "knowtrace_answers" VALUES(6,'import-53968cbfa87621f58721-5','s001','add fractions',0,NULL,NULL,0.0,0.0,NULL,NULL);
CREATE TABLE knowtrace_schema (
	version INTEGER NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO "knowtrace_schema" VALUES(1);
CREATE TABLE knowtrace_states (
	"key" TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY ("key")
)
 WITHOUT ROWID

;
INSERT INTO "knowtrace_states" VALUES('s001','["6984c833911f25e7",0.0,null]');
INSERT INTO "knowtrace_states" VALUES('s001add fractions','[0.16315514146568907,0.8368448585343109,0,1,6]');
CREATE INDEX ix_knowtrace_answers_student ON knowtrace_answers (student);
COMMIT;
