-- Makes a granted claim outlast its release, on a lease that the caller has locked.
CREATE PROCEDURE mylock_internal_keep(
  p_lease BIGINT, p_claim BIGINT, p_name VARBINARY(512), p_token BIGINT,
  -- Whether to move it to a lease of its own, and not to give it a minimum hold.
  p_detach BOOLEAN,
  -- For how long from now: 0 takes a minimum hold back, and NULL detaches for ever.
  p_time BIGINT,
  -- Whether this has been done already, and is only answered again.
  p_repeat BOOLEAN,
  p_barrier BIGINT,
  OUT o_row VARCHAR(200) CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_lease, v_claim, v_unused BIGINT;
  DECLARE v_granted, v_free BOOLEAN;
  DECLARE v_holder VARCHAR(255) CHARACTER SET utf8mb4;
  DECLARE v_state VARCHAR(8) CHARACTER SET ascii DEFAULT IF(p_detach, 'detached', 'kept');
  CALL mylock_internal_look(p_name, 0, p_token, NULL, p_barrier, v_granted, v_unused, v_unused, v_unused, v_lease, v_claim);
  SELECT MAX(l.holder) INTO v_holder FROM mylock_lease AS l
  LEFT JOIN mylock_break AS b ON b.lease_id = l.id AND b.claim_id = v_claim
  WHERE l.id = v_lease AND v_claim = p_claim AND b.lease_id IS NULL
    AND (l.id = p_lease OR p_detach AND p_repeat AND l.kind = 'detached');
  IF v_holder IS NULL OR NOT v_granted THEN
    SET v_state = 'broken';
  ELSEIF p_repeat THEN
    -- What became of it the first time is not known for a claim that has not moved.
    SET v_state = IF(v_lease = p_lease, 'again', v_state);
  ELSE
    SELECT COUNT(*) INTO v_free FROM mylock_claim WHERE name = p_name AND ticket = p_token FOR UPDATE SKIP LOCKED;
    IF NOT v_free THEN
      SET v_state = 'pinned';
    ELSEIF p_detach THEN
      CALL mylock_internal_new_lease('detached', v_holder, p_time, v_lease);
      UPDATE mylock_claim SET lease_id = v_lease, owner = NULL WHERE name = p_name AND ticket = p_token;
    ELSE
      UPDATE mylock_claim SET keep_until = IF(p_time = 0, 0,
        GREATEST(keep_until, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + p_time))
      WHERE name = p_name AND ticket = p_token;
    END IF;
  END IF;
  SET o_row = JSON_ARRAY(p_claim, v_state);
END
