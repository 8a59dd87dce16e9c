-- Takes one claim off a lease that the caller has locked. o_gone is false if an open fenced
-- transaction pins the claim; that must not hold up the caller.
CREATE PROCEDURE mylock_internal_leave(p_lease BIGINT, p_name VARBINARY(512), p_token BIGINT, OUT o_gone BOOLEAN)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_lease, v_claim, v_hold_left BIGINT;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  SELECT lease_id, claim_id, keep_until - TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), TRUE
  INTO v_lease, v_claim, v_hold_left, o_gone
  FROM mylock_claim WHERE name = p_name AND ticket = p_token FOR UPDATE SKIP LOCKED;
  IF NOT (v_lease <=> p_lease AND v_claim > 0 AND v_hold_left <= 0) THEN
    IF NOT v_lease <=> p_lease THEN
      SELECT COUNT(*) = 0 INTO o_gone FROM mylock_claim WHERE name = p_name AND ticket = p_token AND lease_id = p_lease;
      LEAVE body;
    ELSEIF v_claim = 0 AND IF(@mylock_no_get_lock, FALSE, IS_USED_LOCK(CONCAT('mylock:pin:', p_token)) IS NOT NULL) THEN
      -- mylock_begin is about to pin it. A caller that was killed just then is given 3 s.
      SELECT kind <> 'transaction'
        OR expires_at < TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) - 3000000
      INTO o_gone FROM mylock_lease WHERE id = p_lease;
      IF NOT o_gone THEN LEAVE body; END IF;
    ELSEIF v_hold_left > 0 THEN
      BEGIN
        DECLARE v_holder VARCHAR(255) CHARACTER SET utf8mb4;
        SELECT l.holder INTO v_holder FROM mylock_lease AS l
        LEFT JOIN mylock_break AS b ON b.lease_id = l.id AND b.claim_id = v_claim
        WHERE l.id = p_lease AND b.lease_id IS NULL;
        IF v_holder IS NOT NULL THEN
          -- The rest of an unbroken minimum hold goes on a lease of its own.
          CALL mylock_internal_new_lease('min-hold', v_holder, v_hold_left, v_lease);
          UPDATE mylock_claim SET lease_id = v_lease, owner = NULL WHERE name = p_name AND ticket = p_token;
          LEAVE body;
        END IF;
      END;
    END IF;
  END IF;
  DELETE FROM mylock_claim WHERE name = p_name AND ticket = p_token;
END
