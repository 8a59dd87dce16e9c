-- Draws a token and adds a claim to a lease that the caller has locked. A try adds it only if it is
-- granted.
CREATE PROCEDURE mylock_internal_join(
  p_lease BIGINT, p_claim BIGINT, p_name VARBINARY(512), p_limit BIGINT, p_try BOOLEAN,
  p_owner VARBINARY(1024), p_value VARBINARY(4096),
  -- Whether the caller goes on to report an earlier claim on the name, which covers this one.
  p_covered BOOLEAN,
  p_lowest BIGINT, p_barrier BIGINT,
  -- NULL if the try is refused.
  OUT o_token BIGINT,
  OUT o_granted BOOLEAN, OUT o_ahead BIGINT, OUT o_place BIGINT, OUT o_room BIGINT)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_from, v_now, v_first, v_unused BIGINT;
  SELECT last_ticket, IF(name = p_name AND empty_to >= p_lowest, empty_to, 0) INTO o_ahead, v_from
  FROM mylock_counter WHERE slot = CRC32(p_name) % 16384 FOR UPDATE;
  IF o_ahead IS NULL THEN
    CALL mylock_internal_fail(78, 'mylock_counter has lost rows; run `mylock init` to restore them');
  END IF;
  SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), o_token = GREATEST(o_ahead + 1, v_now, p_lowest + 1);

  -- A queue whose last claim was alone is usually empty.
  IF (p_try OR NOT p_covered) AND v_from IN (0, o_ahead - 1) AND p_barrier IS NULL THEN
    SELECT MIN(ticket) IS NULL, o_token INTO o_granted, v_first FROM mylock_claim FORCE INDEX (PRIMARY) WHERE name = p_name AND ticket > v_from;
  END IF;
  IF (p_try OR NOT p_covered) AND o_granted IS NOT TRUE THEN
    IF p_try AND p_barrier IS NULL THEN
      CALL mylock_internal_clear(p_name, v_from, o_token, TRUE);
    END IF;
    CALL mylock_internal_look(p_name, v_from, o_token, p_limit, p_barrier, o_granted, o_place, o_room, v_first, v_unused, v_unused);
    IF p_try AND NOT o_granted THEN
      SET o_token = NULL;
      LEAVE body;
    END IF;
  END IF;
  -- During a pause, a dump that is being loaded can still bring claims back.
  UPDATE mylock_counter
  SET last_ticket = o_token, name = p_name, empty_to = IF(p_barrier IS NULL, COALESCE(v_first - 1, v_from), 0)
  WHERE slot = CRC32(p_name) % 16384;
  INSERT INTO mylock_claim (name, ticket, lease_id, claim_id, max_holders, since, owner, value)
  VALUES (p_name, o_token, p_lease, p_claim, NULLIF(p_limit, -1), v_now, p_owner, p_value);
END
