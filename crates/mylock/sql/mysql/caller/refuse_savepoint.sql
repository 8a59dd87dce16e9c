-- Refuses a caller that has autocommit off and has set a savepoint before anything else. Neither
-- server counts that as a transaction or lists savepoints, so this goes by what the session has run:
-- on MariaDB its counts, which tell only until its first transaction ends; on MySQL its last ten
-- statements, among which are those of procedures, so call this early.
CREATE PROCEDURE mylock_internal_refuse_savepoint()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_found BOOLEAN;
  IF /*!80000 TRUE OR */ @mylock_session IS NULL THEN
    BEGIN
      -- The account may not see the history, or the server may keep none.
      DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END;
      SELECT
      /*!80000 MAX(IF(EVENT_NAME = 'statement/sql/savepoint', EVENT_ID, 0)) = MAX(EVENT_ID)
        INTO v_found FROM performance_schema.events_statements_history
        WHERE THREAD_ID = PS_CURRENT_THREAD_ID() AND EVENT_NAME LIKE 'statement/sql/%'
          AND EVENT_NAME NOT IN ('statement/sql/select', 'statement/sql/rollback_to_savepoint') */
      /*M! SUM(IF(VARIABLE_NAME = 'COM_SAVEPOINT', VARIABLE_VALUE, 0)) > 0
          AND SUM(IF(VARIABLE_NAME = 'COM_SAVEPOINT', 0, VARIABLE_VALUE)) = 0
        INTO v_found FROM information_schema.SESSION_STATUS
        WHERE VARIABLE_NAME IN (
          'COM_SAVEPOINT', 'COM_RELEASE_SAVEPOINT', 'COM_ROLLBACK_TO_SAVEPOINT', 'COM_BEGIN', 'COM_COMMIT', 'COM_ROLLBACK') */;
    END;
  END IF;
  IF v_found THEN
    CALL mylock_internal_fail(64, 'a transaction is open, with a savepoint; commit or roll back first, or use another connection');
  END IF;
END
