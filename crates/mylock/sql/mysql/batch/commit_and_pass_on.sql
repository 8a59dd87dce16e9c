-- Commits a leave, and then marks whoever heads the queue as granted, with a GET_LOCK that mylock_wait can see
-- without reading a table. The commit has put every leave ahead of that claim on disk (G4). A session has one mark.
CREATE PROCEDURE mylock_internal_commit_and_pass_on(p_name VARBINARY(512))
SQL SECURITY INVOKER
BEGIN
  DECLARE v_mark VARCHAR(64) CHARACTER SET ascii;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  -- A loss that nobody has noticed yet cannot have taken a claim ahead and left this one. But it may have joined in a
  -- pause, which a dump has since overwritten. Its token is then above that pause's end.
  SELECT IF(GREATEST(c.ticket, s.pause_until) > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), NULL,
    CONCAT_WS(':', 'mylock:held', HEX(c.lease_id), HEX(c.claim_id), HEX(c.ticket))) INTO v_mark
  FROM mylock_settings AS s, mylock_counter AS k, mylock_claim AS c FORCE INDEX (PRIMARY)
  WHERE s.id = 1 AND k.slot = CRC32(p_name) % 16384 AND c.name = p_name
    AND c.ticket > k.empty_to * (k.name = p_name AND k.empty_to >= s.ticket_floor)
  ORDER BY c.ticket LIMIT 1;
  COMMIT AND NO CHAIN NO RELEASE;
  IF v_mark IS NOT NULL AND @mylock_no_get_lock IS NOT TRUE THEN
    DO RELEASE_LOCK(COALESCE(@mylock_mark, v_mark)), GET_LOCK(v_mark, 0);
    SET @mylock_mark = v_mark;
  END IF;
END
