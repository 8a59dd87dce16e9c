-- One snapshot of the claims on names from p_first to p_last, in queue order.
CREATE PROCEDURE mylock_internal_list(
  p_first VARBINARY(513), p_last VARBINARY(513), p_most BIGINT,
  -- Whether to leave out the names that have only one claim.
  p_contended BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_lowest, v_barrier BIGINT;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  BEGIN
    DECLARE v_change VARCHAR(16) CHARACTER SET ascii;
    -- A monitor may not record a restart or a failover. That is left to the next caller who can lock.
    DECLARE EXIT HANDLER FOR 1142, 1143 BEGIN
      ROLLBACK AND NO CHAIN NO RELEASE;
      CALL mylock_internal_start_reading();
      CALL mylock_internal_examine(v_change, v_lowest, v_barrier);
    END;
    CALL mylock_internal_start(FALSE, v_lowest, v_barrier);
  END;
  SELECT c.name, c.ticket, c.lease_id, c.claim_id, c.max_holders, c.since, c.keep_until, c.owner, c.value,
    l.kind, l.holder,
    -- The transaction of mylock_begin has deleted its claim, so a locking read skips the row.
    IF(l.kind = 'transaction' AND NOT EXISTS (
      SELECT 1 FROM mylock_claim AS pinned WHERE pinned.name = c.name AND pinned.ticket = c.ticket
      /*!80000 FOR SHARE */ /*M! LOCK IN SHARE MODE */ SKIP LOCKED), 9223372036854775807, l.expires_at),
    l.seq, b.deadline,
    TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) AS now, v_barrier AS barrier
  FROM mylock_claim AS c FORCE INDEX (PRIMARY)
  STRAIGHT_JOIN mylock_lease AS l FORCE INDEX (PRIMARY) ON l.id = c.lease_id
  LEFT JOIN mylock_break AS b ON b.lease_id = c.lease_id AND b.claim_id = c.claim_id
  WHERE c.name BETWEEN p_first AND p_last
    AND (NOT p_contended OR c.name IN (SELECT name FROM mylock_claim GROUP BY name HAVING COUNT(*) > 1))
  ORDER BY c.name, c.ticket LIMIT p_most;
  COMMIT AND NO CHAIN NO RELEASE;
END
