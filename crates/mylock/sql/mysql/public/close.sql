-- Ends a client's lease for good, and deletes some of its claims. Returns whether to call it again.
CREATE PROCEDURE mylock_close(lease BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_lowest, v_barrier, v_found BIGINT;
  DECLARE v_dropped INT DEFAULT 0;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  IF lease IS NULL THEN CALL mylock_internal_fail(64, 'the lease is NULL; pass the one from mylock_open'); END IF;
  CALL mylock_internal_enter();
  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
    CALL mylock_internal_start_writing(v_lowest, v_barrier);
    SELECT COUNT(*) INTO v_found FROM mylock_lease WHERE id = lease AND kind = 'lease' FOR UPDATE;
    IF v_found THEN
      CALL mylock_internal_end_lease(lease, 256, v_dropped);
    END IF;
    COMMIT AND NO CHAIN NO RELEASE;
  END;
  WHILE LOCATE(CONCAT(',', lease, ':'), @mylock_wake_locks) DO
    CALL mylock_internal_wake_lock(NULL, SUBSTRING_INDEX(SUBSTRING(@mylock_wake_locks, LOCATE(CONCAT(',', lease, ':'), @mylock_wake_locks) + 1), ',', 1));
  END WHILE;
  IF @mylock_mark IS NOT NULL THEN DO RELEASE_LOCK(@mylock_mark); END IF;
  SELECT (v_dropped > 128) + 0 AS more;
END
