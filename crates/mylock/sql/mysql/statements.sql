-- Statements that the library sends as they are. Each starts at a line with its name.

-- name: session
SET NAMES utf8mb4, SESSION autocommit = 1, completion_type = 0, sql_mode = 'STRICT_ALL_TABLES', sql_safe_updates = 0,
  sql_big_selects = 1, sql_select_limit = 18446744073709551615, innodb_lock_wait_timeout = 1,
  lock_wait_timeout = 1, group_concat_max_len = 1073741824, wait_timeout = 600
  /*!80000 , max_execution_time = 0 */ /*M! , max_statement_time = 0 */;

-- name: describe
CALL mylock_internal_describe();

-- name: server
-- This and the next are for a database that cannot describe itself.
SELECT VERSION(), DATABASE(), CAST(@@global.read_only AS CHAR) NOT IN ('0', 'OFF') OR @@global.innodb_read_only,
  @@global.log_bin AND @@global.binlog_format = 'STATEMENT', @@max_allowed_packet;

-- name: settings
SELECT *, pause_until - TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) AS pause_left FROM mylock_settings WHERE id = 1;

-- name: choose_galera_node
-- Plain SQL: procedures whose writes conflict between nodes can hang a cluster.
UPDATE mylock_settings SET galera_node = @mylock_node WHERE id = 1 AND galera_node = X'{seen}';

-- name: connections
SHOW GLOBAL STATUS LIKE 'Threads_connected';
SELECT @@global.max_connections,
  IF(@@max_user_connections > 0,
    (SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = SUBSTRING_INDEX(USER(), '@', 1)), 0),
  @@max_user_connections;

-- name: advisory_session
-- Frees the lock of a host that has vanished. A live holder speaks far more often.
SET SESSION wait_timeout = 30;

-- name: advisory_take
SELECT GET_LOCK(?, ?), CAST(@@global.read_only AS CHAR) IN ('0', 'OFF') AND NOT @@global.innodb_read_only;

-- name: advisory_check
SELECT IS_USED_LOCK(?) <=> CONNECTION_ID() AND CAST(@@global.read_only AS CHAR) IN ('0', 'OFF') AND NOT @@global.innodb_read_only;

-- name: advisory_release
SELECT RELEASE_LOCK(?) <=> 1;

-- name: facts
SHOW GLOBAL VARIABLES;
SHOW GLOBAL STATUS;
SHOW SESSION STATUS LIKE 'Ssl_version';
SELECT 'mylock_replicas', COUNT(*) FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%';

-- name: privileges
-- Changes nothing, and fails without one of the grants that locks can need.
UPDATE mylock_settings SET id = id WHERE FALSE;
UPDATE mylock_lease SET id = id WHERE FALSE;
UPDATE mylock_claim SET ticket = ticket WHERE FALSE;
UPDATE mylock_break SET deadline = deadline WHERE FALSE;
UPDATE mylock_counter SET slot = slot WHERE FALSE;
DELETE FROM mylock_lease WHERE FALSE;
DELETE FROM mylock_claim WHERE FALSE;
DELETE FROM mylock_break WHERE FALSE;
INSERT INTO mylock_lease SELECT * FROM mylock_lease WHERE FALSE;
INSERT INTO mylock_claim SELECT * FROM mylock_claim WHERE FALSE;
INSERT INTO mylock_break SELECT * FROM mylock_break WHERE FALSE;
INSERT INTO mylock_counter SELECT * FROM mylock_counter WHERE FALSE;
SELECT 1 FROM mylock_locks LIMIT 0;

-- name: history_privileges
UPDATE mylock_run SET ticket = ticket WHERE FALSE;
UPDATE mylock_job SET repeats = repeats WHERE FALSE;
DELETE FROM mylock_run WHERE FALSE;
DELETE FROM mylock_job WHERE FALSE;
INSERT INTO mylock_run SELECT * FROM mylock_run WHERE FALSE;
INSERT INTO mylock_job SELECT * FROM mylock_job WHERE FALSE;

-- name: catch_up
-- Starts an empty transaction anew, once its Galera node has what the others have committed.
SET SESSION wsrep_sync_wait = @@session.wsrep_sync_wait | 1;
START TRANSACTION;

-- name: mark_transaction
SAVEPOINT mylock_locked;

-- name: same_transaction
-- Fails if the marked transaction has ended, even if another is open by now.
RELEASE SAVEPOINT mylock_locked;
