-- Deletes the claims on a name, above p_after and below p_before, whose time is up.
CREATE PROCEDURE mylock_internal_clear(
  p_name VARBINARY(512), p_after BIGINT, p_before BIGINT,
  -- Whether to wait for a lease that someone else has locked. A try does, since it gets no second look.
  p_patient BOOLEAN)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_token, v_lease, v_locked, v_expires_at BIGINT;
  DECLARE v_broken BOOLEAN;
  DECLARE v_unused INT;
  DECLARE v_due CURSOR FOR
    SELECT c.ticket, c.lease_id, COALESCE(b.deadline <= v_now, FALSE)
    FROM mylock_claim AS c FORCE INDEX (PRIMARY)
    STRAIGHT_JOIN mylock_lease AS l FORCE INDEX (PRIMARY) ON l.id = c.lease_id
    LEFT JOIN mylock_break AS b ON b.lease_id = c.lease_id AND b.claim_id = c.claim_id
    WHERE c.name = p_name AND c.ticket > p_after AND c.ticket < p_before
      AND (b.deadline <= v_now OR (l.expires_at <= v_now AND c.keep_until <= v_now));
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  -- Usually nothing is due. A cursor would cost more, and ends in a handler, where MySQL can forget a KILL QUERY.
  SELECT MAX(GREATEST(l.expires_at, c.keep_until) <= v_now OR l.breaks > 0) INTO v_broken
  FROM mylock_claim AS c FORCE INDEX (PRIMARY) STRAIGHT_JOIN mylock_lease AS l FORCE INDEX (PRIMARY) ON l.id = c.lease_id
  WHERE c.name = p_name AND c.ticket > p_after AND c.ticket < p_before;
  IF v_broken IS NOT TRUE THEN LEAVE body; END IF;
  OPEN v_due;
  due: LOOP
    SET v_token = NULL, v_lease = NULL;
    FETCH v_due INTO v_token, v_lease, v_broken;
    IF NOT v_lease <=> v_locked THEN
      -- Only under the row lock is an expiry final.
      IF v_expires_at <= v_now THEN
        CALL mylock_internal_end_lease(v_locked, 0, v_unused);
      END IF;
      SET v_locked = v_lease, v_expires_at = NULL;
      IF p_patient THEN
        SELECT expires_at INTO v_expires_at FROM mylock_lease WHERE id = v_lease FOR UPDATE;
      ELSE
        SELECT expires_at INTO v_expires_at FROM mylock_lease WHERE id = v_lease FOR UPDATE SKIP LOCKED;
      END IF;
    END IF;
    IF v_token IS NULL THEN LEAVE due; END IF;
    IF v_expires_at <= v_now OR (v_broken AND v_expires_at IS NOT NULL) THEN
      CALL mylock_internal_note_expiry(v_lease, p_name, v_token);
      CALL mylock_internal_leave(v_lease, p_name, v_token, v_unused);
    END IF;
  END LOOP;
  CLOSE v_due;
END
