-- Deletes everything that has expired, and old history. Returns how many claims that was.
CREATE PROCEDURE mylock_sweep()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_total BIGINT DEFAULT 0;
  DECLARE v_claims INT;
  DECLARE v_more BOOLEAN;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  CALL mylock_internal_enter();
  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
    REPEAT
      CALL mylock_internal_sweep(128, v_claims, v_more);
      SET v_total = v_total + v_claims;
      IF NOT v_more THEN CALL mylock_internal_sweep_history(v_more); END IF;
    UNTIL NOT v_more END REPEAT;
  END;
  SELECT v_total AS cleared;
END
