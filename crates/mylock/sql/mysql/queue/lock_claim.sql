-- Locks the lease that a claim is on. o_lease is NULL if the claim is not there.
CREATE PROCEDURE mylock_internal_lock_claim(
  p_name VARBINARY(512), p_token BIGINT,
  OUT o_lease BIGINT, OUT o_claim BIGINT, OUT o_kind VARCHAR(16) CHARACTER SET ascii, OUT o_expires_at BIGINT, OUT o_seq BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_locked BIGINT;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  -- A claim can move to another lease until its lease is locked.
  locking: LOOP
    SET o_lease = NULL;
    SELECT lease_id, claim_id INTO o_lease, o_claim FROM mylock_claim WHERE name = p_name AND ticket = p_token;
    IF o_lease IS NULL OR o_lease <=> v_locked THEN LEAVE locking; END IF;
    SELECT kind, expires_at, seq INTO o_kind, o_expires_at, o_seq FROM mylock_lease WHERE id = o_lease FOR UPDATE;
    SET v_locked = o_lease;
  END LOOP;
END
