-- Records the start or the ending of one run. It is safe to repeat, and either may come first.
CREATE PROCEDURE mylock_internal_write_run(
  p_lease BIGINT, p_claim BIGINT, p_name VARBINARY(512), p_token BIGINT,
  -- NULL for that of the lease.
  p_holder VARCHAR(255) CHARACTER SET utf8mb4,
  p_waited BIGINT,
  -- For how long it has been held.
  p_held BIGINT,
  -- NULL for a start.
  p_outcome VARCHAR(8) CHARACTER SET ascii, p_exit_code INT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_ended_at, v_succeeded_at BIGINT;
  DECLARE v_broken_by VARCHAR(255) CHARACTER SET utf8mb4;
  DECLARE v_reason VARCHAR(1000) CHARACTER SET utf8mb4;
  IF p_outcome IS NULL THEN
    SELECT COALESCE(p_holder, MAX(holder)), COALESCE(MAX(expires_at), v_now) INTO p_holder, v_ended_at FROM mylock_lease WHERE id = p_lease;
  ELSE
    -- A break of any of its names breaks the run, although its holder may not have heard yet.
    SELECT IF(COUNT(*), 'broken', p_outcome), MAX(broken_by), MAX(reason), v_now INTO p_outcome, v_broken_by, v_reason, v_ended_at
    FROM mylock_break WHERE lease_id = p_lease AND claim_id BETWEEN p_claim DIV 1024 * 1024 AND p_claim DIV 1024 * 1024 + 1023;
  END IF;
  -- The assignments see each other, in this order.
  INSERT INTO mylock_run (name, ticket, lease_id, claim_id, holder, granted_at, waited, ended_at, outcome, exit_code, broken_by, reason)
  VALUES (p_name, p_token, p_lease, p_claim, p_holder, v_now - p_held, p_waited, v_ended_at, p_outcome, p_exit_code, v_broken_by, v_reason)
  ON DUPLICATE KEY UPDATE
    granted_at = IF(waited IS NULL, LEAST(ended_at, v_now - p_held), granted_at),
    waited = GREATEST(COALESCE(waited, 0), p_waited),
    ended_at = IF(p_outcome IS NULL, ended_at, LEAST(v_now, granted_at + p_held)),
    exit_code = COALESCE(exit_code, p_exit_code),
    reason = IF(broken_by IS NULL AND outcome IS NULL, v_reason, reason),
    broken_by = IF(outcome IS NULL, COALESCE(broken_by, v_broken_by), broken_by),
    outcome = COALESCE(outcome, p_outcome);
  IF p_outcome = 'ok' THEN
    SELECT MAX(ended_at) INTO v_succeeded_at FROM mylock_run WHERE name = p_name AND ticket = p_token AND outcome = 'ok';
  END IF;
  INSERT INTO mylock_job (name, first_ticket, repeats, used_at, succeeded_at) VALUES (p_name, p_token, FALSE, v_now, v_succeeded_at)
  ON DUPLICATE KEY UPDATE repeats = repeats OR first_ticket <> p_token, used_at = v_now,
    succeeded_at = COALESCE(GREATEST(succeeded_at, v_succeeded_at), succeeded_at, v_succeeded_at);
END
