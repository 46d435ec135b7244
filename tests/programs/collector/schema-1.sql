-- A store as schema version 1 wrote it. Every later collector must open it, so it never changes.
PRAGMA user_version = 1;
PRAGMA application_id = 1886417510;
BEGIN TRANSACTION;
CREATE TABLE bodies (profile INTEGER PRIMARY KEY REFERENCES profiles ON DELETE CASCADE, bytes BLOB NOT NULL);
INSERT INTO "bodies" VALUES(1,X'1F8B0800000000000003E362E16014608A02931E0DEBB64C9A7478CE2F89808613EB17A80AB17130723009B02A016925260E462D902A66208F09C86302F29804588C188CD81273F34BF34A8CB8F312F3F28B5393F3F3528A8D58CAF38BB28D58721333F30050679FBC63000000');
CREATE TABLE deployments (  id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE,  project TEXT NOT NULL, service TEXT NOT NULL, labels TEXT NOT NULL,  namespace TEXT NOT NULL, version TEXT NOT NULL, zone TEXT NOT NULL,  created INTEGER NOT NULL, seen INTEGER NOT NULL,  UNIQUE (project, service, labels));
INSERT INTO "deployments" VALUES(1,'9c0ff234caac3621','podprof','shop','{"language":"go","namespace":"a","version":"1.0"}','a','1.0','',1798187603506591533,1798187603506591533);
CREATE TABLE profiles (  id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,  deployment INTEGER NOT NULL REFERENCES deployments, type INTEGER NOT NULL,  start INTEGER NOT NULL, duration INTEGER NOT NULL, total INTEGER NOT NULL,  labels TEXT NOT NULL, pod TEXT NOT NULL, min_age INTEGER NOT NULL, max_age INTEGER NOT NULL,  digest BLOB NOT NULL);
INSERT INTO "profiles" VALUES(1,'c4ff012a86f069e044f06697fa0dae57',1,1,1798187603502896896,10000000000,5,'{"pod":"shop-1"}','shop-1',-1,-1,X'B140A116C5EF5B63A911AB966BCC10F7');
CREATE INDEX deployments_by_service ON deployments (namespace, service);
CREATE INDEX profiles_by_deployment ON profiles (deployment, type, start);
CREATE INDEX profiles_by_start ON profiles (start);
CREATE INDEX profiles_by_digest ON profiles (digest);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('profiles',1);
COMMIT;
