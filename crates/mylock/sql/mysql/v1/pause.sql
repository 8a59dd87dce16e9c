-- Records that this server has taken over and may lack commits, and starts the failover pause.
-- The caller has locked the settings row.
CREATE PROCEDURE mylock_v1_pause()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_until, v_first_new BIGINT;
  -- Leases opened before max_ttl was lowered can be trusted for longer than it says.
  SELECT v_now + GREATEST(s.max_ttl,
    (SELECT COALESCE(MAX(ttl), 0) FROM mylock_lease WHERE kind = 'lease' AND seq >= 0))
  INTO v_until FROM mylock_settings AS s WHERE s.id = 1;
  SELECT GREATEST(MAX(last_ticket) + 1, v_until) INTO v_first_new FROM mylock_counter;
  UPDATE mylock_settings SET
    server = @mylock_server,
    -- Above every ticket that the other server can have issued (G3).
    ticket_floor = GREATEST(ticket_floor, v_first_new),
    -- Tickets drawn during a pause that is still running go on waiting.
    pause_from = IF(pause_until > v_now, pause_from, v_first_new),
    pause_until = GREATEST(pause_until, v_until)
  WHERE id = 1;
END
