-- Says where a claim of p_lease stands, after clearing what has expired ahead of it.
CREATE PROCEDURE mylock_internal_report(
  p_lease BIGINT, p_claim BIGINT, p_name VARBINARY(512), p_token BIGINT,
  -- Whether the caller's transaction writes in any case.
  p_writes BOOLEAN,
  p_lowest BIGINT, p_barrier BIGINT,
  -- NULL if the claim is not there.
  OUT o_granted BOOLEAN,
  OUT o_place BIGINT, OUT o_room BIGINT,
  -- Rows of a reply for the lease's later claims on the name that are granted too.
  OUT o_rows LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_from, v_first, v_lease, v_claim, v_last BIGINT;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  -- The head of the queue is granted, and is usually the claim that is asked about.
  SELECT k.empty_to * (k.name = p_name AND k.empty_to >= p_lowest), c.ticket, c.lease_id, c.claim_id, 1, c.max_holders, TRUE
  INTO v_from, v_first, v_lease, v_claim, o_place, o_room, o_granted
  FROM mylock_counter AS k, mylock_claim AS c FORCE INDEX (PRIMARY)
  WHERE k.slot = CRC32(p_name) % 16384 AND c.name = p_name AND c.ticket > k.empty_to * (k.name = p_name AND k.empty_to >= p_lowest)
  ORDER BY c.ticket LIMIT 1;
  IF (v_first = p_token AND o_room = 1 AND p_barrier IS NULL) IS NOT TRUE THEN
    IF p_barrier IS NULL AND v_first < p_token THEN
      CALL mylock_internal_clear(p_name, v_first - 1, p_token, FALSE);
    END IF;
    CALL mylock_internal_look(p_name, COALESCE(v_first - 1, 0), p_token, NULL, p_barrier, o_granted, o_place, o_room, v_first, v_lease, v_claim);
  END IF;
  IF NOT (v_lease <=> p_lease AND v_claim <=> p_claim) THEN
    SET o_granted = NULL;
    LEAVE body;
  END IF;
  IF p_writes AND v_first - v_from > 20000 AND p_barrier IS NULL THEN
    -- Tokens are microseconds, so a queue that moves fast is noted fifty times a second.
    SELECT COUNT(*) INTO v_last FROM mylock_counter WHERE slot = CRC32(p_name) % 16384 FOR UPDATE SKIP LOCKED;
    IF v_last THEN
      UPDATE mylock_counter SET name = p_name, empty_to = v_first - 1 WHERE slot = CRC32(p_name) % 16384;
    END IF;
  END IF;
  IF NOT o_granted THEN LEAVE body; END IF;

  IF o_place < o_room THEN
    SET v_last = p_token;
    CALL mylock_internal_last_granted(p_name, v_first - 1, p_barrier, v_last);
    SELECT GROUP_CONCAT('[', claim_id, ',"held",', ticket, ']') INTO o_rows
    FROM mylock_claim FORCE INDEX (PRIMARY)
    WHERE name = p_name AND ticket > p_token AND ticket <= v_last AND lease_id = p_lease;
  END IF;
  -- Without a binary log, a release shows before it is on disk, and a crash can bring its claim
  -- back (G4). The commit of any write waits for all earlier ones to reach the disk.
  IF NOT (p_writes OR @@global.log_bin AND @@session.sql_log_bin OR @mylock_server LIKE 'galera:%') THEN
    UPDATE mylock_lease SET expires_at = expires_at + 1 WHERE id = p_lease AND ttl IS NOT NULL;
    IF ROW_COUNT() <> 1 THEN
      SET o_granted = NULL;
    END IF;
  END IF;
END
