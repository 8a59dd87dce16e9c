-- What a printed script has in place of an installer's decisions. Each starts at a line with its name.
-- A script has no IF, so it puts the statement that it chooses in a variable, and runs that.

-- name: run_chosen
PREPARE mylock_probe FROM @mylock_fact;
EXECUTE mylock_probe;
DEALLOCATE PREPARE mylock_probe;

-- name: read_revision
SET @mylock_revision = NULL, @mylock_fact = (
  SELECT IF(COUNT(*) = 0, 'DO 0', CONCAT('SET @mylock_revision = (SELECT IF(schema_version > {version}, ~0, ',
    IF(MAX(COLUMN_NAME = 'revision'), 'revision', '1'), ') FROM mylock_settings WHERE id = 1)'))
  FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'mylock_settings');

-- name: refuse
-- Stops before anything is changed. MySQL cannot prepare a SIGNAL, so the reason shows as an unknown column.
SET @mylock_fact = (SELECT COALESCE(CONCAT('DO `mylock: ', CASE
    WHEN @@global.log_bin AND @@global.binlog_format = 'STATEMENT'
      THEN 'binlog_format is STATEMENT, which rules out READ COMMITTED; set it to ROW or MIXED'
    WHEN @mylock_revision > {revision}
      THEN 'a newer mylock has installed this schema; print the script with that one'
    WHEN @mylock_revision AND 2 > (SELECT COUNT(*) FROM information_schema.TABLES
        WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME IN ('mylock_lease', 'mylock_claim'))
      THEN 'a table has been dropped, so held locks are unknown; stop their holders, then uninstall and install again'
    WHEN {keeps_foreign} AND MAX(is_compat AND ROUTINE_COMMENT <> 'mylock')
      THEN 'acquire_lock or release_lock exists already; drain the old lock table first, then add --replace'
    WHEN {lacks_compat} AND MAX(is_compat AND ROUTINE_COMMENT = 'mylock' AND LOCATE('mylock_v1_', ROUTINE_DEFINITION))
      THEN 'acquire_lock and release_lock need the upgrade too; print the script with --compat'
    WHEN (/*!80029 TRUE OR */ FALSE) AND MAX(ROUTINE_NAME IN ({kept_names}) AND ROUTINE_COMMENT NOT IN ({kept_marks}))
      THEN 'procedures of another revision are installed; {remedy}'
  END, '`'), 'DO 0')
  FROM (SELECT ROUTINE_NAME, ROUTINE_COMMENT, ROUTINE_DEFINITION, LOWER(ROUTINE_NAME) IN ('acquire_lock', 'release_lock') AS is_compat
    FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_TYPE = 'PROCEDURE') AS installed);

-- name: save_sync_wait
-- On Galera, the last step raises this.
SET @mylock_sync_wait = (SELECT MAX(VARIABLE_VALUE)
  FROM /*!80000 performance_schema.session_variables */ /*M! information_schema.SESSION_VARIABLES */
  WHERE VARIABLE_NAME = 'wsrep_sync_wait');

-- name: restore_sync_wait
SET @mylock_fact = COALESCE(CONCAT('SET SESSION wsrep_sync_wait = ', @mylock_sync_wait), 'DO 0');

-- name: add_columns
SET @mylock_fact = (SELECT COALESCE(CONCAT('ALTER TABLE {table} ', NULLIF(CONCAT_WS(', ',
{additions}), '')), 'DO 0')
  FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = '{table}');

-- name: addition
IF(MAX(COLUMN_NAME = '{name}'), NULL, 'ADD COLUMN {definition}')

-- name: create
CREATE /*M! OR REPLACE */ PROCEDURE /*!80029 IF NOT EXISTS */

-- name: drop_on_mysql
/*!80000 DROP PROCEDURE IF EXISTS {name} */ /*M! DO 0 */;

-- name: drop_on_early_mysql
-- For MySQL before 8.0.29, which lacks IF NOT EXISTS. Later ones read this as a string, and drop nothing.
/*!80029 DO ' */ /*!80000 DROP PROCEDURE IF EXISTS {name} */ /*!80029 ' */ /*M! DO 0 */;

-- name: clear_variables
SET @mylock_client = NULL, @mylock_results = NULL, @mylock_collation = NULL, @mylock_mode = NULL, @mylock_safe = NULL,
  @mylock_big = NULL, @mylock_wait = NULL, @mylock_autocommit = NULL, @mylock_sync_wait = NULL, @mylock_revision = NULL,
  @mylock_slots = NULL, @mylock_token = NULL, @mylock_fact = NULL, @mylock_facts = NULL, @mylock_session = NULL,
  @mylock_server = NULL, @mylock_node = NULL, @mylock_started = NULL, @mylock_durable = NULL, @mylock_no_get_lock = NULL,
  @mylock_choice = NULL;
