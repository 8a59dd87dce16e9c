-- Blocks for up to a second on the doorbell of claim p_blocker, then reports on claim p_ticket.
-- The reply is [barrier, summary].
CREATE PROCEDURE mylock_v1_wait(
  p_name VARBINARY(512), p_after BIGINT, p_ticket BIGINT, p_limit INT UNSIGNED, p_blocker BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_floor, v_barrier BIGINT;
  DECLARE v_bell VARCHAR(64) CHARACTER SET ascii;
  DECLARE v_rung, v_granted BOOLEAN;
  DECLARE v_summary VARCHAR(100) CHARACTER SET ascii;
  DECLARE CONTINUE HANDLER FOR NOT FOUND, 1205 BEGIN END;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  CALL mylock_v1_start(v_floor, v_barrier);
  SELECT CONCAT('mylock:', lease_id, ':', claim_id) INTO v_bell
  FROM mylock_claim WHERE name = p_name AND ticket = p_blocker;
  -- Under READ COMMITTED, a transaction that has only read holds neither row locks nor a snapshot.
  IF v_bell IS NOT NULL THEN
    SET v_rung = GET_LOCK(v_bell, 1) AND RELEASE_LOCK(v_bell);
  END IF;
  IF v_rung THEN
    -- The doorbell rings just before the delete commits, so that waking overlaps with the commit.
    SELECT TRUE INTO v_rung FROM mylock_claim WHERE name = p_name AND ticket = p_blocker LOCK IN SHARE MODE;
  END IF;
  CALL mylock_v1_look(p_name, p_after, p_ticket, p_limit, TRUE, v_granted, v_summary);
  COMMIT AND NO CHAIN NO RELEASE;
  SELECT CONCAT('[', COALESCE(v_barrier, 'null'), ',',
    IF(CAST(@@global.read_only AS CHAR) IN ('0', 'OFF'), COALESCE(v_summary, 'null'), 'null'), ']') AS reply;
END
