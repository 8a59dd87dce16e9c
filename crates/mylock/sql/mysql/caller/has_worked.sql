-- Has the caller's transaction used a table yet? Only then does a savepoint reach a storage engine.
CREATE PROCEDURE mylock_internal_has_worked(OUT o_worked BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_before, v_count BIGINT;
  REPEAT
    SET v_before = v_count;
    SAVEPOINT mylock_probe;
    SELECT COALESCE(MAX(VARIABLE_VALUE), 0) INTO v_count
    FROM /*!80000 performance_schema.session_status */ /*M! information_schema.SESSION_STATUS */
    WHERE VARIABLE_NAME = 'Handler_savepoint';
  UNTIL v_before IS NOT NULL END REPEAT;
  RELEASE SAVEPOINT mylock_probe;
  SET o_worked = v_count > v_before;
END
