-- mylock_v1_call for the commonest batch, in the fewest statements: at most one release, and one
-- new claim or one ask or both on a single name. If anything is out of the ordinary it changes
-- nothing and replies NULL, and the client sends the same batch to mylock_v1_call.
--
-- The reply is [ticket, whether anyone may have joined since p_after, summary].
CREATE PROCEDURE mylock_v1_quick(
  p_lease BIGINT, p_seq BIGINT,
  p_released_name VARBINARY(512), p_released_ticket BIGINT,
  p_name VARBINARY(512),
  p_claim BIGINT, p_limit INT UNSIGNED, p_after BIGINT, p_try BOOLEAN, p_owner VARBINARY(1024),
  p_ask_after BIGINT, p_ask_ticket BIGINT, p_ask_limit INT UNSIGNED,
  p_hang BIGINT, p_ring BIGINT)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_ticket, v_floor, v_unused BIGINT;
  DECLARE v_joined, v_fine BOOLEAN DEFAULT FALSE;
  DECLARE v_change VARCHAR(16) CHARACTER SET ascii;
  DECLARE v_summary VARCHAR(100) CHARACTER SET ascii;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  START TRANSACTION;
  ordinary: BEGIN
    CALL mylock_v1_examine(v_change, v_floor, v_unused);
    -- This does not renew, so a clock reading from before the row lock does no harm.
    UPDATE mylock_lease SET seq = p_seq
    WHERE id = p_lease AND seq = p_seq - 1 AND breaks = 0 AND expires_at + 0 > v_now
      AND v_change IS NULL AND v_floor <= v_now;
    IF ROW_COUNT() <> 1 THEN LEAVE ordinary; END IF;

    IF p_released_ticket IS NOT NULL THEN
      SELECT lease_id = p_lease AND keep_until = 0 INTO v_fine FROM mylock_claim
      WHERE name = p_released_name AND ticket = p_released_ticket FOR UPDATE SKIP LOCKED;
      IF NOT v_fine THEN LEAVE ordinary; END IF;
      DELETE FROM mylock_claim WHERE name = p_released_name AND ticket = p_released_ticket;
    END IF;

    IF p_claim IS NOT NULL THEN
      -- LAST_INSERT_ID hands back the counter's old value without another statement.
      UPDATE mylock_counter SET last_ticket = GREATEST(LAST_INSERT_ID(last_ticket) + 1, v_now)
      WHERE slot = CRC32(p_name) % 16384;
      IF ROW_COUNT() <> 1 THEN LEAVE ordinary; END IF;
      SET v_ticket = GREATEST(LAST_INSERT_ID() + 1, v_now), v_joined = LAST_INSERT_ID() > p_after;
      INSERT INTO mylock_claim (name, ticket, lease_id, claim_id, max_holders, since, owner)
      VALUES (p_name, v_ticket, p_lease, p_claim, p_limit, v_now, p_owner);
    END IF;

    IF p_try AND v_joined THEN
      CALL mylock_v1_look(p_name, p_after, v_ticket, p_limit, TRUE, v_fine, v_summary);
      IF NOT v_fine THEN LEAVE ordinary; END IF;
    END IF;

    IF @mylock_no_get_lock IS NOT TRUE THEN
      DO IF(p_hang IS NULL, 0, GET_LOCK(CONCAT('mylock:', p_lease, ':', p_hang), 0)),
        IF(p_ring IS NULL, 0, RELEASE_LOCK(CONCAT('mylock:', p_lease, ':', p_ring)));
    END IF;
    IF p_ask_ticket IS NOT NULL OR (v_joined AND NOT p_try) THEN
      -- Looking after the commit keeps nobody else waiting. The chain keeps READ COMMITTED. But
      -- without a binary log, only a later commit proves that what the look saw is on disk.
      IF @@global.log_bin AND @@session.sql_log_bin THEN
        COMMIT AND CHAIN NO RELEASE;
      END IF;
      CALL mylock_v1_look(p_name, COALESCE(p_ask_after, p_after), COALESCE(p_ask_ticket, v_ticket),
        IF(p_ask_ticket IS NULL, p_limit, p_ask_limit), TRUE, v_fine, v_summary);
    END IF;
    COMMIT AND NO CHAIN NO RELEASE;
    SELECT CONCAT('[', COALESCE(v_ticket, 'null'), ',', v_joined, ',', COALESCE(v_summary, 'null'), ']') AS reply;
    LEAVE body;
  END;
  ROLLBACK AND NO CHAIN NO RELEASE;
  SELECT 'null' AS reply;
END
