-- One transaction of an SQL caller's wait: joins the queue, or looks at it again. Its claim is on a
-- short lease, which becomes a lease of p_kind and p_ttl on the grant.
CREATE PROCEDURE mylock_v1_take_step(
  p_name VARBINARY(512), p_holder VARCHAR(255) CHARACTER SET utf8mb4,
  p_kind VARCHAR(16) CHARACTER SET ascii, p_ttl BIGINT,
  -- Whether the wait is over, so that the claim goes unless it is granted now.
  p_last BOOLEAN,
  -- Whether to delete what has expired ahead.
  p_clear BOOLEAN,
  -- Both NULL when the caller has no place in the queue. They change only if the step commits.
  INOUT o_lease BIGINT, INOUT o_ticket BIGINT,
  OUT o_ahead BIGINT,
  OUT o_state VARCHAR(16) CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  -- How long the place outlasts a caller that was killed.
  DECLARE c_waiting_ttl BIGINT DEFAULT 3000000;
  DECLARE v_floor, v_barrier, v_now, v_expires_at, v_broken BIGINT;
  DECLARE v_granted, v_due BOOLEAN DEFAULT FALSE;
  DECLARE v_summary VARCHAR(100) CHARACTER SET ascii;
  DECLARE v_unused INT;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  CALL mylock_v1_start_writing(v_floor, v_barrier);
  SET o_ahead = 1;

  IF o_ticket IS NULL THEN
    SELECT last_ticket INTO o_ticket FROM mylock_counter WHERE slot = CRC32(p_name) % 16384 FOR UPDATE;
    IF o_ticket IS NULL THEN
      CALL mylock_v1_fail(78, 'mylock_counter has lost rows; run `mylock init` to restore them');
    END IF;
    IF v_barrier IS NULL THEN
      CALL mylock_v1_admit(p_name, 1, v_granted);
    END IF;
    IF v_granted OR NOT p_last THEN
      SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)),
        o_ticket = GREATEST(o_ticket + 1, v_now, v_floor);
      CALL mylock_v1_new_lease(
        IF(v_granted, p_kind, 'lease'), p_holder, IF(v_granted, p_ttl, c_waiting_ttl), o_lease);
      UPDATE mylock_counter SET last_ticket = o_ticket WHERE slot = CRC32(p_name) % 16384;
      INSERT INTO mylock_claim (name, ticket, lease_id, max_holders, since)
      VALUES (p_name, o_ticket, o_lease, 1, v_now);
    END IF;
  ELSE
    SELECT IF(seq < 0, 0, expires_at), breaks INTO v_expires_at, v_broken
    FROM mylock_lease WHERE id = o_lease FOR UPDATE;
    SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
    IF v_broken OR NOT COALESCE(v_expires_at > v_now, FALSE) THEN
      CALL mylock_v1_end_lease(o_lease, 1, v_unused);
      SET o_ticket = NULL;
    ELSE
      IF (p_clear OR p_last) AND v_barrier IS NULL THEN
        -- Only if need be: its cursor ends in a handler, where MySQL can forget a KILL QUERY.
        SELECT MAX(l.expires_at <= v_now OR l.breaks > 0) INTO v_due
        FROM mylock_claim AS c FORCE INDEX (PRIMARY)
        STRAIGHT_JOIN mylock_lease AS l FORCE INDEX (PRIMARY) ON l.id = c.lease_id
        WHERE c.name = p_name AND c.ticket < o_ticket;
        IF v_due THEN
          CALL mylock_v1_clear(p_name, 0, o_ticket, FALSE, v_unused);
        END IF;
      END IF;
      CALL mylock_v1_look(p_name, 0, o_ticket, 1, TRUE, v_granted, v_summary);
      SET v_granted = v_granted AND COALESCE(o_ticket < v_barrier, TRUE),
        o_ahead = COALESCE(JSON_EXTRACT(v_summary, '$[0]'), 1);
      IF v_granted THEN
        UPDATE mylock_lease SET kind = p_kind, ttl = p_ttl, expires_at = v_now + p_ttl WHERE id = o_lease;
      ELSEIF p_last THEN
        CALL mylock_v1_end_lease(o_lease, 1, v_unused);
      ELSEIF v_expires_at - v_now < c_waiting_ttl - 500000 THEN
        UPDATE mylock_lease SET expires_at = v_now + c_waiting_ttl WHERE id = o_lease;
      END IF;
    END IF;
  END IF;
  IF v_granted AND p_kind = 'transaction' THEN
    -- The commit alone can outlast the lease. This asks others to spare the claim until its pin.
    IF @mylock_no_get_lock THEN
      UPDATE mylock_lease SET expires_at = expires_at + 230000 WHERE id = o_lease;
    ELSE
      SET v_unused = GET_LOCK(CONCAT('mylock:pin:', o_ticket), 0);
    END IF;
  END IF;
  COMMIT AND NO CHAIN NO RELEASE;
  SET o_state = CASE
    WHEN v_granted THEN 'granted'
    WHEN v_broken THEN 'broken'
    WHEN NOT p_last OR o_ticket IS NULL THEN 'waiting'
    WHEN v_barrier IS NOT NULL THEN 'paused'
    ELSE 'busy'
  END;
END
