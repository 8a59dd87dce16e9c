-- mylock_internal_start, for a session that may wait long for locks. mysqldump locks the tables one by
-- one. A transaction that met it halfway, holding a row that another waits for, would close a cycle
-- that neither deadlock detector sees. So meet it at its first table, before any row is locked.
CREATE PROCEDURE mylock_internal_start_writing(OUT o_lowest BIGINT, OUT o_barrier BIGINT)
SQL SECURITY INVOKER
BEGIN
  -- On MySQL 8.0 that is mylock_claim, by way of the view.
  DECLARE EXIT HANDLER FOR 1213 BEGIN
    ROLLBACK AND NO CHAIN NO RELEASE;
    CALL mylock_internal_start(TRUE, o_lowest, o_barrier);
    UPDATE mylock_claim SET fences = 0 WHERE lease_id = 0 AND FALSE;
  END;
  CALL mylock_internal_start(TRUE, o_lowest, o_barrier);
  DELETE FROM mylock_break WHERE lease_id = 0 AND FALSE;
  IF FALSE /*!80000 OR TRUE */ THEN
    UPDATE mylock_claim SET fences = 0 WHERE lease_id = 0 AND FALSE;
  END IF;
END
