-- Has the caller's transaction used a table yet? Only then does a savepoint reach a storage engine.
-- With Galera it can reach the write set in any case, so on MariaDB this uses a table, and goes back
-- to the savepoint: an engine that the transaction had not used before is rolled back whole.
CREATE PROCEDURE mylock_internal_has_worked(OUT o_worked BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_mariadb BOOLEAN DEFAULT FALSE /*M! OR TRUE */;
  DECLARE v_before, v_count, v_unused BIGINT;
  REPEAT
    SET v_before = v_count;
    SAVEPOINT mylock_probe;
    IF v_mariadb THEN
      SELECT COUNT(*) INTO v_unused FROM mylock_claim WHERE FALSE;
      ROLLBACK TO SAVEPOINT mylock_probe;
    END IF;
    SELECT COALESCE(MAX(VARIABLE_VALUE), 0) INTO v_count
    FROM /*!80000 performance_schema.session_status */ /*M! information_schema.SESSION_STATUS */
    WHERE VARIABLE_NAME = IF(v_mariadb, 'Handler_rollback', 'Handler_savepoint');
  UNTIL v_before IS NOT NULL END REPEAT;
  RELEASE SAVEPOINT mylock_probe;
  SET o_worked = IF(v_mariadb, v_count = v_before, v_count > v_before);
END
