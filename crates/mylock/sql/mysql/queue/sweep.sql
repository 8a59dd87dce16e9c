-- In a transaction of its own, clears up to p_most expired leases and claims. It waits for nobody.
CREATE PROCEDURE mylock_internal_sweep(p_most INT, OUT o_claims INT, OUT o_more BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_lowest, v_barrier, v_lease, v_expires_at BIGINT;
  DECLARE v_dropped, v_left, v_work INT DEFAULT 0;
  -- A plain read: a locking one would also lock the first live lease. It looks past p_most
  -- because leases with pinned claims stay at the front.
  DECLARE v_expired CURSOR FOR
    SELECT id FROM mylock_lease FORCE INDEX (by_expiry) WHERE expires_at <= v_now LIMIT 256;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  SET o_claims = 0;
  CALL mylock_internal_start_writing(v_lowest, v_barrier);
  -- After a failover, a lease that looks expired may have been renewed on the old server.
  IF v_barrier IS NULL THEN
    OPEN v_expired;
    expired: WHILE v_work < p_most DO
      SET v_lease = NULL, v_expires_at = NULL;
      FETCH v_expired INTO v_lease;
      IF v_lease IS NULL THEN LEAVE expired; END IF;
      SELECT expires_at INTO v_expires_at FROM mylock_lease WHERE id = v_lease FOR UPDATE SKIP LOCKED;
      IF v_expires_at <= v_now THEN
        CALL mylock_internal_end_lease(v_lease, p_most, v_dropped);
        SELECT COUNT(*) INTO v_left FROM mylock_lease WHERE id = v_lease;
        SET o_claims = o_claims + v_dropped, v_work = v_work + GREATEST(v_dropped, 1 - v_left);
      END IF;
    END WHILE;
    CLOSE v_expired;
  END IF;
  COMMIT AND NO CHAIN NO RELEASE;
  SET o_more = v_work >= p_most;
END
