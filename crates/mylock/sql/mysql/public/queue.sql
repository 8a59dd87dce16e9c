-- The claims on a name, in order.
CREATE PROCEDURE mylock_queue(name LONGBLOB)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_name VARBINARY(512);
  DECLARE v_lowest, v_barrier, v_now BIGINT;
  DECLARE v_last BIGINT DEFAULT 0;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  CALL mylock_internal_check_claim(REPEAT('x', LEAST(LENGTH(name), 513)), 0);
  CALL mylock_internal_enter();
  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
    CALL mylock_internal_start(FALSE, v_lowest, v_barrier);
    SET v_name = name, v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
    CALL mylock_internal_last_granted(v_name, 0, v_barrier, v_last);
    SELECT q.ticket AS token,
      IF(q.ends <= v_now, 'expired', IF(q.broken, 'broken', IF(q.ticket <= v_last, 'held', 'waiting'))) AS state,
      CAST(q.holder AS BINARY) AS holder, q.value, GREATEST(NULLIF(q.ends, 9223372036854775807) - v_now, 0) DIV 1000 AS ms
    FROM (
      SELECT c.ticket, l.holder, c.value, b.deadline IS NOT NULL AS broken,
        -- The transaction of mylock_begin ends at no set time.
        IF(l.kind = 'transaction' AND NOT EXISTS (
          SELECT 1 FROM mylock_claim AS pinned WHERE pinned.name = c.name AND pinned.ticket = c.ticket
          /*!80000 FOR SHARE */ /*M! LOCK IN SHARE MODE */ SKIP LOCKED), 9223372036854775807,
          LEAST(GREATEST(l.expires_at, c.keep_until), COALESCE(b.deadline, 9223372036854775807))) AS ends
      FROM mylock_claim AS c FORCE INDEX (PRIMARY)
      STRAIGHT_JOIN mylock_lease AS l FORCE INDEX (PRIMARY) ON l.id = c.lease_id
      LEFT JOIN mylock_break AS b ON b.lease_id = c.lease_id AND b.claim_id = c.claim_id
      WHERE c.name = v_name) AS q
    ORDER BY q.ticket;
    COMMIT AND NO CHAIN NO RELEASE;
  END;
END
