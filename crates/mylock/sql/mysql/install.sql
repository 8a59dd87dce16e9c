-- What the Java and Python installers send besides the statements of schema.sql. Each starts at a line with its name.

-- name: columns
SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE 'mylock%';

-- name: views
-- The text is empty for an account that may not read it.
SELECT TABLE_NAME, VIEW_DEFINITION FROM information_schema.VIEWS
WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME IN ('mylock_locks', 'mylock_history');

-- name: versions
SELECT schema_version, {revision} FROM mylock_settings WHERE id = 1;

-- name: configure
CALL mylock_internal_configure(NULL, FALSE, FALSE);

-- name: current_database
SELECT DATABASE();

-- name: save_session
-- All that session.sql sets.
SET @mylock_client = @@character_set_client, @mylock_results = @@character_set_results,
  @mylock_collation = @@collation_connection, @mylock_mode = @@sql_mode, @mylock_safe = @@sql_safe_updates,
  @mylock_big = @@sql_big_selects, @mylock_wait = @@lock_wait_timeout, @mylock_autocommit = @@autocommit;

-- name: restore_session
ROLLBACK AND NO CHAIN NO RELEASE;
SET SESSION character_set_client = @mylock_client, character_set_results = @mylock_results,
  collation_connection = @mylock_collation, sql_mode = @mylock_mode, sql_safe_updates = @mylock_safe,
  sql_big_selects = @mylock_big, lock_wait_timeout = @mylock_wait, autocommit = @mylock_autocommit;

-- name: install_unlock
DO RELEASE_LOCK(CONCAT('mylock:init:', CRC32(DATABASE())));
