-- Statements that install, examine and remove the schema. Each starts at a line with its name.

-- name: database_exists
SELECT COUNT(*) FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = CONVERT(X'{name}' USING utf8mb4);

-- name: create_database
CREATE DATABASE IF NOT EXISTS {name};

-- name: galera_provider
SHOW GLOBAL VARIABLES WHERE Variable_name = 'wsrep_provider' AND Value NOT IN ('', 'none');

-- name: install_lock
SELECT GET_LOCK(CONCAT('mylock:init:', CRC32(DATABASE())), 60);

-- name: find_procedure
-- Fails where the server's own table of procedures is missing or damaged.
SHOW PROCEDURE STATUS LIKE 'mylock_open';

-- name: try_procedure
CALL mylock_internal_fail(0, 'only a trial');

-- name: procedures
SELECT LOWER(ROUTINE_NAME), ROUTINE_COMMENT, SQL_MODE = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'
FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_TYPE = 'PROCEDURE'
  AND (LOWER(ROUTINE_NAME) LIKE 'mylock%' OR LOWER(ROUTINE_NAME) IN ('acquire_lock', 'release_lock'));

-- name: parts
-- Each table with its engine, column with its type, and key with its columns; and each view with its text.
SELECT TABLE_NAME, ENGINE FROM information_schema.TABLES
WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE 'mylock%' AND TABLE_TYPE <> 'VIEW';
SELECT CONCAT(TABLE_NAME, '.', COLUMN_NAME), CONCAT(IF(DATA_TYPE LIKE '%int', DATA_TYPE, COLUMN_TYPE),
  COALESCE(CONCAT(' in ', NULLIF(CHARACTER_SET_NAME, 'utf8mb4')), ''))
FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE 'mylock%';
SELECT CONCAT(TABLE_NAME, '.', INDEX_NAME), GROUP_CONCAT(COLUMN_NAME ORDER BY SEQ_IN_INDEX SEPARATOR ', ')
FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE 'mylock%'
GROUP BY TABLE_NAME, INDEX_NAME;
SELECT TABLE_NAME, VIEW_DEFINITION FROM information_schema.VIEWS
WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME IN ('mylock_locks', 'mylock_history');

-- name: triggers
SELECT CONCAT(EVENT_OBJECT_TABLE, ' (it has the trigger ', TRIGGER_NAME, ')') FROM information_schema.TRIGGERS
WHERE EVENT_OBJECT_SCHEMA = DATABASE()
  AND EVENT_OBJECT_TABLE IN ('mylock_settings', 'mylock_lease', 'mylock_claim', 'mylock_break', 'mylock_counter');

-- name: flavour
-- Not by VERSION(), which can be set to anything.
SELECT FALSE /*M! OR TRUE */;

-- name: other_tables
-- The histories of migration tools are too small to hold up a dump.
SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND LOWER(TABLE_NAME) NOT IN
  ('mylock_settings', 'mylock_lease', 'mylock_claim', 'mylock_break', 'mylock_counter', 'mylock_locks',
  'mylock_run', 'mylock_job', 'mylock_history',
  'flyway_schema_history', 'databasechangelog', 'databasechangeloglock', 'alembic_version')
ORDER BY 1 LIMIT 1;

-- name: count_slots
SELECT COUNT(*) FROM mylock_counter;

-- name: count_claims
SELECT COUNT(*) FROM mylock_claim;

-- name: first_revision_patches
-- What its procedures need before a column is added: a procedure, a statement, and the text that it goes before.
-- Waiters keep the settings open, so several would never leave a gap.
SELECT 'mylock_v1_wait', 'COMMIT AND CHAIN NO RELEASE', 'IF v_bell IS NOT NULL'
-- These read mylock_break and then write it, which deadlocks with an ALTER that has come in between.
UNION ALL SELECT 'mylock_v1_amend', 'DELETE FROM mylock_break WHERE lease_id = 0 AND FALSE', 'locking: LOOP'
UNION ALL SELECT 'mylock_v1_sweep', 'DELETE FROM mylock_break WHERE lease_id = 0 AND FALSE', 'IF v_barrier IS NULL'
-- MySQL refuses to read a table that was altered after the snapshot, so a fence must open it first.
UNION ALL SELECT 'mylock_v1_fence', 'SELECT COUNT(*) INTO v_room FROM mylock_break WHERE FALSE', 'CALL mylock_v1_inspect';

-- name: raise_revision
-- Settings that say nothing of the server come from an upgrade, which needs no pause. But they come
-- from an older dump if the procedures that read them are there, or a token is older than its table.
SELECT COALESCE(MIN(NULLIF(last_ticket, 0)), 9223372036854775807) INTO @mylock_token FROM mylock_counter;
UPDATE mylock_settings SET revision = GREATEST(revision, {revision}),
  checked_at = IF(checked_at = 0
    AND NOT EXISTS (SELECT 1 FROM information_schema.ROUTINES
      WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_NAME = 'mylock_internal_examine')
    AND @mylock_token >= (SELECT UNIX_TIMESTAMP(CREATE_TIME) * 1000000 FROM information_schema.TABLES
      WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'mylock_claim'), UNIX_TIMESTAMP(), checked_at)
WHERE id = 1;

-- name: keep_history
UPDATE mylock_settings SET keep_history = {micros} WHERE id = 1;

-- name: connection_id
SELECT CONNECTION_ID();

-- name: hold_procedure
-- This keeps the procedure's metadata lock. A call takes that only if its session has no cached copy.
START TRANSACTION;
SHOW CREATE PROCEDURE {name};

-- name: has_short_lease
SELECT COUNT(*) FROM mylock_lease WHERE kind IN ('lease', 'detached') AND ttl < 3000000
  AND expires_at > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));

-- name: is_queued
SELECT COUNT(*) FROM information_schema.PROCESSLIST
WHERE ID = {id} AND DB = DATABASE() AND STATE LIKE 'Waiting for%metadata lock';

-- name: lock_tables
LOCK TABLES mylock_settings WRITE, mylock_lease WRITE, mylock_claim WRITE, mylock_break WRITE, mylock_counter WRITE;

-- name: drop_tables
DROP TABLE IF EXISTS mylock_settings, mylock_lease, mylock_claim, mylock_break, mylock_counter;
UNLOCK TABLES;
DROP VIEW IF EXISTS mylock_locks, mylock_history;
DROP TABLE IF EXISTS mylock_run, mylock_job;
