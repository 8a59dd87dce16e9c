-- What the Java client sends, as format strings. The first argument is always the locks' database.

-- name: session
-- Only for a connection that goes back to no pool. It saves each call from adapting the session.
SET SESSION innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, sql_safe_updates = 0, sql_big_selects = 1,
  group_concat_max_len = 1073741824, wait_timeout = 600
  /*!80000 , max_execution_time = 0 */ /*M! , max_statement_time = 0 */

-- name: database
SELECT DATABASE() AS name

-- name: ping
-- Not isValid(), whose timeout is in whole seconds.
DO 0

-- name: find_writer
-- Ranks the hosts where there may be no schema yet.
SELECT IF(CAST(@@global.read_only AS CHAR) IN ('0', 'OFF') AND NOT @@global.innodb_read_only, 0, 1) AS elsewhere

-- name: open
CALL %s.mylock_open(UNHEX('%s'), %s, %s)

-- name: sync
CALL %s.mylock_sync(%s, %s, %s, %s)

-- name: wait
CALL %s.mylock_wait(UNHEX('%s'), %s, 1)

-- name: close
CALL %s.mylock_close(%s)

-- name: queue
CALL %s.mylock_queue(UNHEX('%s'))

-- name: fence
CALL %s.mylock_fence_all(%s)

-- name: rollback
-- A driver may skip rollback() when it believes that no transaction is open.
ROLLBACK AND NO CHAIN NO RELEASE
