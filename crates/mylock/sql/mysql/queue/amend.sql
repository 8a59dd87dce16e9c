-- Changes one claim that may be on any lease, in a transaction of its own.
CREATE PROCEDURE mylock_internal_amend(
  -- 'abandon': delete a client's claim, even if it has been detached or has a minimum hold.
  -- 'renew': make a detached lock last for p_time, or (NULL) for ever, or (0) for its own TTL.
  -- 'release': end a detached lock.
  p_action VARCHAR(16) CHARACTER SET ascii,
  p_name VARBINARY(512), p_token BIGINT, p_time BIGINT,
  -- For 'renew', unless NULL: the lease's seq as the caller read it, so that a late copy does nothing.
  -- For 'abandon': the claim's number, and then its client's lease.
  p_number BIGINT, p_lease BIGINT,
  OUT o_done BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_lowest, v_barrier, v_now, v_lease, v_claim, v_expires_at, v_seq BIGINT;
  DECLARE v_kind VARCHAR(16) CHARACTER SET ascii;
  DECLARE v_held BOOLEAN;
  DECLARE v_unused INT;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  SET o_done = FALSE;
  CALL mylock_internal_start_writing(v_lowest, v_barrier);
  CALL mylock_internal_lock_claim(p_name, p_token, v_lease, v_claim, v_kind, v_expires_at, v_seq);
  SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  SELECT COUNT(*) = 0 AND v_expires_at > v_now AND v_seq >= 0 INTO v_held
  FROM mylock_break WHERE lease_id = v_lease AND claim_id = v_claim;

  CASE
    WHEN v_lease IS NULL THEN BEGIN END;
    WHEN p_action = 'abandon' AND v_claim = p_number
      AND (v_lease = p_lease OR v_kind IN ('detached', 'min-hold') AND v_lease % 65536 = p_lease % 65536)
    THEN
      UPDATE mylock_claim SET keep_until = 0 WHERE name = p_name AND ticket = p_token;
      CALL mylock_internal_leave(v_lease, p_name, p_token, o_done);
      IF v_kind <> 'lease' THEN
        CALL mylock_internal_end_lease(v_lease, 0, v_unused);
      END IF;
    WHEN p_action = 'renew' AND v_kind = 'detached' AND v_held AND v_seq = COALESCE(p_number, v_seq) THEN
      UPDATE mylock_lease
      SET seq = seq + 1, expires_at = COALESCE(v_now + IF(p_time = 0, ttl, p_time), 9223372036854775807)
      WHERE id = v_lease;
      SET o_done = TRUE;
    WHEN p_action = 'release' AND v_kind = 'detached' THEN
      CALL mylock_internal_end_lease(v_lease, 1, v_unused);
      SET o_done = v_held;
    ELSE BEGIN END;
  END CASE;
  COMMIT AND NO CHAIN NO RELEASE;
END
