-- Records the break of a claim whose lease the caller has locked, or that a broken claim has gone. A run
-- that was over already keeps its outcome.
CREATE PROCEDURE mylock_internal_write_break(p_name VARBINARY(512), p_token BIGINT)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_lease, v_claim, v_since, v_end BIGINT;
  DECLARE v_holder, v_broken_by VARCHAR(255) CHARACTER SET utf8mb4;
  DECLARE v_reason VARCHAR(1000) CHARACTER SET utf8mb4;
  DECLARE v_live, v_kept BOOLEAN;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  SELECT c.lease_id, c.claim_id, c.since, l.holder, b.broken_by, b.reason, LEAST(b.deadline, l.expires_at), l.expires_at > v_now, l.kind = 'min-hold'
  INTO v_lease, v_claim, v_since, v_holder, v_broken_by, v_reason, v_end, v_live, v_kept
  FROM mylock_claim AS c STRAIGHT_JOIN mylock_lease AS l ON l.id = c.lease_id
  STRAIGHT_JOIN mylock_break AS b ON b.lease_id = c.lease_id AND b.claim_id = c.claim_id
  WHERE c.name = p_name AND c.ticket = p_token;
  IF v_lease IS NULL THEN
    UPDATE mylock_run SET ended_at = v_now WHERE name = p_name AND ticket = p_token AND outcome = 'broken' AND ended_at > v_now;
    LEAVE body;
  END IF;
  INSERT INTO mylock_run (name, ticket, lease_id, claim_id, holder, granted_at, ended_at, outcome, broken_by, reason)
  VALUES (p_name, p_token, v_lease, v_claim, v_holder, v_since, v_end, 'broken', v_broken_by, v_reason)
  ON DUPLICATE KEY UPDATE broken_by = v_broken_by, reason = v_reason,
    ended_at = CASE WHEN v_kept THEN ended_at WHEN outcome IS NULL THEN v_end ELSE LEAST(ended_at, v_end) END,
    outcome = IF(outcome IS NULL AND v_live AND NOT v_kept, 'broken', outcome);
END
