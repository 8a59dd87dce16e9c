-- Ends a client's own lease, and drops some of its claims. The reply says whether to call again.
CREATE PROCEDURE mylock_v1_retire(p_lease BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_floor, v_barrier, v_found BIGINT;
  DECLARE v_dropped INT DEFAULT 0;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  CALL mylock_v1_start(v_floor, v_barrier);
  SELECT COUNT(*) INTO v_found FROM mylock_lease WHERE id = p_lease FOR UPDATE;
  IF v_found THEN
    CALL mylock_v1_end_lease(p_lease, 256, v_dropped);
  END IF;
  COMMIT AND NO CHAIN NO RELEASE;
  -- The lease's doorbells. Any of a newer lease go too, and their waiters fall back on polling.
  IF @mylock_no_get_lock IS NOT TRUE THEN
    DO RELEASE_ALL_LOCKS();
  END IF;
  SELECT IF(v_dropped > 128, 'true', 'false') AS reply;
END
