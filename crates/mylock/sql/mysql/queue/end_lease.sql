-- Ends a lease that the caller has locked, and drops up to p_most of its claims. The lease's own
-- row goes last, so that every claim always has one.
CREATE PROCEDURE mylock_internal_end_lease(p_lease BIGINT, p_most INT, OUT o_dropped INT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_name VARBINARY(512);
  DECLARE v_token, v_claim BIGINT;
  DECLARE v_gone BOOLEAN;
  DECLARE v_claims CURSOR FOR
    SELECT name, ticket, claim_id FROM mylock_claim FORCE INDEX (by_lease) WHERE lease_id = p_lease LIMIT p_most;
  SET o_dropped = 0;
  IF p_most > 0 THEN
    OPEN v_claims;
    claims: LOOP
      SET v_token = NULL;
      BEGIN
        DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
        FETCH v_claims INTO v_name, v_token, v_claim;
      END;
      IF v_token IS NULL THEN LEAVE claims; END IF;
      IF v_claim > 0 THEN CALL mylock_internal_note_expiry(p_lease, v_name, v_token); END IF;
      CALL mylock_internal_leave(p_lease, v_name, v_token, v_gone);
      SET o_dropped = o_dropped + v_gone;
    END LOOP;
    CLOSE v_claims;
  END IF;

  SELECT COUNT(*) = 0 INTO v_gone
  FROM (SELECT 1 FROM mylock_claim FORCE INDEX (by_lease) WHERE lease_id = p_lease LIMIT 1) AS one;
  IF v_gone THEN
    DELETE FROM mylock_break WHERE lease_id = p_lease;
    DELETE FROM mylock_lease WHERE id = p_lease;
  ELSE
    -- A real change: a clock that steps back cannot undo it, and on Galera it conflicts with a
    -- renewal on another node.
    UPDATE mylock_lease
    SET seq = -1, expires_at = LEAST(expires_at, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)))
    WHERE id = p_lease;
  END IF;
END
