-- One transaction of an SQL caller's wait: joins the queue, or looks at it again. Its claim is on a
-- short lease, which becomes a lease of p_kind and p_ttl on the grant.
CREATE PROCEDURE mylock_internal_take_step(
  p_name VARBINARY(512), p_holder VARCHAR(255) CHARACTER SET utf8mb4,
  p_kind VARCHAR(16) CHARACTER SET ascii, p_ttl BIGINT,
  -- Whether the wait is over, so that the claim goes unless it is granted now.
  p_last BOOLEAN,
  -- Both NULL when the caller has no place in the queue. They change only if the step commits.
  INOUT o_lease BIGINT, INOUT o_token BIGINT,
  -- At least 1: a pause can hold up the head of a queue.
  OUT o_ahead BIGINT,
  OUT o_state VARCHAR(16) CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  -- How long the place outlasts a caller that was killed.
  DECLARE c_waiting_ttl BIGINT DEFAULT 3000000;
  DECLARE v_lowest, v_barrier, v_now, v_expires_at, v_broken, v_place, v_unused BIGINT;
  DECLARE v_granted BOOLEAN;
  CALL mylock_internal_start_writing(v_lowest, v_barrier);

  IF o_token IS NULL THEN
    CALL mylock_internal_new_lease('lease', p_holder, c_waiting_ttl, o_lease);
    CALL mylock_internal_join(o_lease, 0, p_name, 1, p_last, NULL, NULL, FALSE, v_lowest, v_barrier,
      o_token, v_granted, v_unused, v_place, v_unused);
  ELSE
    SELECT MAX(IF(seq < 0, 0, expires_at)), MAX(breaks) INTO v_expires_at, v_broken FROM mylock_lease WHERE id = o_lease FOR UPDATE;
    IF NOT v_broken AND v_expires_at > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) THEN
      CALL mylock_internal_report(o_lease, 0, p_name, o_token, TRUE, v_lowest, v_barrier, v_granted, v_place, v_unused, v_unused);
    END IF;
  END IF;
  SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)),
    o_ahead = IF(v_granted IS NOT NULL AND v_place > 1, v_place - 1, 1);
  IF v_granted THEN
    UPDATE mylock_lease SET kind = p_kind, ttl = p_ttl, expires_at = COALESCE(v_now + p_ttl, 9223372036854775807) WHERE id = o_lease;
  ELSEIF o_token IS NULL THEN
    ROLLBACK AND NO CHAIN NO RELEASE;
  ELSEIF p_last OR v_granted IS NULL THEN
    CALL mylock_internal_end_lease(o_lease, 1, v_unused);
    SET o_token = NULL;
  ELSEIF v_expires_at - v_now < c_waiting_ttl - 500000 THEN
    UPDATE mylock_lease SET expires_at = v_now + c_waiting_ttl WHERE id = o_lease;
  END IF;
  IF v_granted AND p_kind = 'transaction' THEN
    -- The commit alone can outlast the lease. This asks others to spare the claim until its pin.
    IF @mylock_no_get_lock THEN
      UPDATE mylock_lease SET expires_at = expires_at + 230000 WHERE id = o_lease;
    ELSE
      SET v_unused = GET_LOCK(CONCAT('mylock:pin:', o_token), 0);
    END IF;
  END IF;
  COMMIT AND NO CHAIN NO RELEASE;
  SET o_state = CASE
    WHEN v_granted THEN 'granted'
    WHEN v_broken THEN 'broken'
    WHEN NOT p_last OR v_granted IS NULL THEN 'waiting'
    WHEN v_barrier IS NOT NULL THEN 'paused'
    ELSE 'busy'
  END;
END
