-- What the Python client sends, as format strings. {database} is the locks' database.

-- name: session
-- Only for a connection that goes back to no pool. It saves each call from adapting the session.
SET SESSION autocommit = 1, innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, sql_safe_updates = 0,
  sql_big_selects = 1, group_concat_max_len = 1073741824, wait_timeout = 600
  /*!80000 , max_execution_time = 0 */ /*M! , max_statement_time = 0 */

-- name: database
SELECT DATABASE() AS name

-- name: ping
DO 0

-- name: find_writer
-- Ranks the hosts where there may be no schema yet.
SELECT IF(CAST(@@global.read_only AS CHAR) IN ('0', 'OFF') AND NOT @@global.innodb_read_only, 0, 1) AS elsewhere

-- name: open
CALL {database}.mylock_open(UNHEX('{}'), {}, {})

-- name: sync
CALL {database}.mylock_sync({}, {}, {}, {})

-- name: wait
CALL {database}.mylock_wait(UNHEX('{}'), {}, 1)

-- name: close
CALL {database}.mylock_close({})

-- name: queue
CALL {database}.mylock_queue(UNHEX('{}'))

-- name: fence
CALL {database}.mylock_fence_all({})

-- name: rollback
ROLLBACK AND NO CHAIN NO RELEASE
