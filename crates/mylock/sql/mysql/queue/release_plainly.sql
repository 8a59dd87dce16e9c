-- Ends a lock of mylock_acquire in the fewest statements. If anything is out of the ordinary, it changes
-- nothing and o_done is NULL.
CREATE PROCEDURE mylock_internal_release_plainly(p_name VARBINARY(512), p_token BIGINT, OUT o_done BOOLEAN)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_lease, v_expires_at BIGINT;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  -- A release grants nothing. It only has to be on a server that may be written to.
  IF NOT LOCATE(CONCAT_WS('/', @@server_id, @@hostname, @@port, CONNECTION_ID(), @@global.read_only), @mylock_facts) <=> 1 THEN
    LEAVE body;
  END IF;
  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  START TRANSACTION;
  BEGIN
    -- This meets a mysqldump before any row is locked. It waits for no row, so their order does not matter.
    DECLARE EXIT HANDLER FOR 1213 BEGIN END;
    SELECT MAX(l.id), MAX(l.expires_at) INTO v_lease, v_expires_at FROM mylock_claim AS c FORCE INDEX (PRIMARY)
    STRAIGHT_JOIN mylock_lease AS l FORCE INDEX (PRIMARY) ON l.id = c.lease_id
    WHERE c.name = p_name AND c.ticket = p_token AND c.claim_id = 0 AND l.kind = 'detached' AND l.seq >= 0 AND l.breaks = 0
    FOR UPDATE SKIP LOCKED;
  END;
  -- A statement's clock stands still while it waits, so read it afterwards.
  IF v_expires_at > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) THEN
    DELETE FROM mylock_claim WHERE name = p_name AND ticket = p_token;
    DELETE FROM mylock_lease WHERE id = v_lease;
    SET o_done = TRUE;
  END IF;
  COMMIT AND NO CHAIN NO RELEASE;
END
