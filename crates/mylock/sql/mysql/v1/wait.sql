-- Blocks for up to a second on the doorbell of claim p_blocker, unless that is NULL, then reports
-- on claim p_ticket. The reply is [barrier, summary].
CREATE PROCEDURE mylock_v1_wait(
  p_name VARBINARY(512), p_after BIGINT, p_ticket BIGINT, p_limit INT UNSIGNED, p_blocker BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_floor, v_barrier BIGINT;
  DECLARE v_bell VARCHAR(64) CHARACTER SET ascii;
  DECLARE v_rung, v_next, v_gone, v_granted BOOLEAN;
  DECLARE v_summary VARCHAR(100) CHARACTER SET ascii;
  DECLARE CONTINUE HANDLER FOR NOT FOUND, 1205 BEGIN END;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  CALL mylock_v1_start(v_floor, v_barrier);
  IF p_blocker IS NOT NULL THEN
    -- SQL callers hang no doorbells. Their rows are waited on at once, for mylock_begin's open delete.
    SELECT CONCAT('mylock:', lease_id, ':', NULLIF(claim_id, 0)), claim_id = 0 INTO v_bell, v_rung
    FROM mylock_claim WHERE name = p_name AND ticket = p_blocker;
    -- Its metadata locks would keep an upgrade out for as long as anyone waits. The chain keeps READ COMMITTED.
    COMMIT AND CHAIN NO RELEASE;
  END IF;
  IF v_bell IS NOT NULL AND @mylock_no_get_lock IS NOT TRUE THEN
    -- A doorbell that nobody holds has not rung. Locking its live claim would hold up the release.
    SET v_rung = IF(IS_USED_LOCK(v_bell) IS NULL, FALSE, GET_LOCK(v_bell, 1) AND RELEASE_LOCK(v_bell));
  END IF;
  IF v_rung THEN
    -- The doorbell rings just before the delete commits, so that this read overlaps with the commit.
    SELECT MAX(ticket) = p_ticket AND SUM(ticket <> p_blocker) = 1 INTO v_next
    FROM mylock_claim FORCE INDEX (PRIMARY) WHERE name = p_name AND ticket > p_after AND ticket <= p_ticket;
    SELECT COUNT(*) = 0 INTO v_gone FROM mylock_claim WHERE name = p_name AND ticket = p_blocker LOCK IN SHARE MODE;
  END IF;
  IF v_next AND v_gone THEN
    SET v_summary = '[0,null,null,null]', v_granted = TRUE;
  ELSE
    CALL mylock_v1_look(p_name, p_after, p_ticket, p_limit, TRUE, v_granted, v_summary);
  END IF;
  BEGIN
    DECLARE EXIT HANDLER FOR 1205 SET v_summary = NULL;
    CALL mylock_v1_secure_look(p_name, p_ticket, v_granted, v_summary);
  END;
  COMMIT AND NO CHAIN NO RELEASE;
  SELECT CONCAT('[', COALESCE(v_barrier, 'null'), ',',
    IF(CAST(@@global.read_only AS CHAR) IN ('0', 'OFF'), COALESCE(v_summary, 'null'), 'null'), ']') AS reply;
END
