-- Starts the pause: commits from before p_since may be missing. The caller has locked the settings row.
CREATE PROCEDURE mylock_internal_start_pause(
  p_since BIGINT,
  -- NULL for as long as any lease can be trusted.
  p_length BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_until, v_lowest, v_first_new, v_first_paused BIGINT;
  -- Leases opened before max_ttl was lowered can be trusted for longer than it says.
  SELECT LEAST(p_since, v_now) + COALESCE(p_length, GREATEST(s.max_ttl,
    (SELECT COALESCE(MAX(ttl), 0) FROM mylock_lease WHERE kind = 'lease' AND seq >= 0))), s.ticket_floor
  INTO v_until, v_lowest FROM mylock_settings AS s WHERE s.id = 1;
  -- A dump that is still being loaded starts a pause, and then overwrites the settings that record
  -- it. The tickets drawn meanwhile show it: they are well above both their time and the floor.
  SELECT COALESCE(MAX(ticket), 0) + 1,
    MIN(IF(ticket > v_now AND ticket > GREATEST(since, v_lowest) + 100000, ticket, NULL))
  INTO v_first_new, v_first_paused FROM mylock_claim;
  SELECT GREATEST(COALESCE(MAX(last_ticket), 0) + 1, v_first_new, v_until) INTO v_first_new FROM mylock_counter;
  UPDATE mylock_settings SET
    -- Above every ticket that can have been lost (G3).
    ticket_floor = GREATEST(ticket_floor, v_first_new),
    -- Tickets drawn during a pause that is still running go on waiting.
    pause_from = IF(pause_until > v_now, pause_from, COALESCE(v_first_paused, v_first_new)),
    pause_until = GREATEST(pause_until, v_until)
  WHERE id = 1;
END
