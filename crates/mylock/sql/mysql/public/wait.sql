-- Blocks until the claim ahead leaves, or for up to `seconds`, and then reports as mylock_sync does.
-- It returns at once if there is nothing to block on.
CREATE PROCEDURE mylock_wait(name LONGBLOB, token BIGINT, seconds DOUBLE)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_name VARBINARY(512);
  DECLARE v_lowest, v_barrier, v_from, v_lease, v_claim, v_limit, v_ahead, v_place, v_room BIGINT;
  DECLARE v_wake_lock VARCHAR(64) CHARACTER SET ascii;
  DECLARE v_session VARCHAR(200) CHARACTER SET utf8mb4;
  DECLARE v_woken, v_granted BOOLEAN;
  DECLARE v_rows LONGTEXT CHARACTER SET ascii;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  IF NOT COALESCE(LENGTH(name) BETWEEN 1 AND 512 AND token > 0 AND seconds BETWEEN 1 AND 60, FALSE) THEN
    CALL mylock_internal_fail(64, 'mylock_wait needs a name of 1 to 512 bytes, a token, and 1 to 60 seconds');
  END IF;
  CALL mylock_internal_enter();
  waiting: BEGIN
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
      ROLLBACK AND NO CHAIN NO RELEASE;
      IF v_session IS NOT NULL THEN CALL mylock_internal_adapt_session(v_session); END IF;
      RESIGNAL;
    END;
    IF @@session.innodb_lock_wait_timeout + @@session.lock_wait_timeout > 2 OR NOT @@session.sql_big_selects
      OR @@session.group_concat_max_len < 1073741824
    THEN
      CALL mylock_internal_adapt_session(v_session);
    END IF;
    -- What it reads first is only a hint. But a new session on Galera has yet to learn to catch up.
    IF @mylock_facts IS NULL THEN
      CALL mylock_internal_start(TRUE, v_lowest, v_barrier);
    ELSE
      SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
      START TRANSACTION;
    END IF;
    SET v_name = name;
    SELECT c.lease_id, c.claim_id, c.max_holders, IF(k.name = v_name, k.empty_to, 0)
    INTO v_lease, v_claim, v_limit, v_from FROM mylock_claim AS c, mylock_counter AS k
    WHERE c.name = v_name AND c.ticket = token AND k.slot = CRC32(v_name) % 16384;
    -- The last claim that must leave first. SQL callers have no wake lock, so their rows are waited on.
    SELECT c.ticket, CONCAT('mylock:', c.lease_id, ':', NULLIF(c.claim_id, 0)), c.claim_id = 0 INTO v_ahead, v_wake_lock, v_woken
    FROM mylock_claim AS c FORCE INDEX (PRIMARY)
    WHERE c.name = v_name AND c.ticket > v_from AND c.ticket < token AND 1 IN (c.max_holders, v_limit)
    ORDER BY c.ticket DESC LIMIT 1;
    -- Its metadata locks would keep an upgrade out for as long as anyone waits. The chain keeps READ COMMITTED.
    COMMIT AND CHAIN NO RELEASE;
    IF v_wake_lock IS NOT NULL AND @mylock_no_get_lock IS NOT TRUE THEN
      -- A wake lock that nobody holds says nothing, and locking a live claim would hold up its release.
      SET v_woken = IF(IS_USED_LOCK(v_wake_lock) <> CONNECTION_ID(),
        GET_LOCK(v_wake_lock, FLOOR(seconds)) AND RELEASE_LOCK(v_wake_lock), FALSE);
    END IF;
    IF IF(v_woken AND v_wake_lock IS NOT NULL AND v_claim > 0,
      IS_USED_LOCK(CONCAT_WS(':', 'mylock:held', HEX(v_lease), HEX(v_claim), HEX(token))), FALSE)
    THEN
      COMMIT AND NO CHAIN NO RELEASE;
      SET v_granted = TRUE, v_place = 1, v_room = COALESCE(v_limit, 4294967295);
      LEAVE waiting;
    ELSEIF v_woken THEN
      -- A wake lock may go just before the commit, for which this waits.
      BEGIN
        DECLARE EXIT HANDLER FOR 1205 BEGIN END;
        SELECT COUNT(*) INTO v_woken FROM mylock_claim AS c WHERE c.name = v_name AND c.ticket = v_ahead LOCK IN SHARE MODE;
      END;
    END IF;
    -- Let go of a claim that has stayed, and see what has become of the server.
    COMMIT AND NO CHAIN NO RELEASE;
    CALL mylock_internal_start(TRUE, v_lowest, v_barrier);
    IF v_claim > 0 THEN
      CALL mylock_internal_report(v_lease, v_claim, v_name, token, FALSE, v_lowest, v_barrier, v_granted, v_place, v_room, v_rows);
    END IF;
    COMMIT AND NO CHAIN NO RELEASE;
  END;
  IF v_session IS NOT NULL THEN CALL mylock_internal_adapt_session(v_session); END IF;
  SELECT v_claim DIV 1024 AS id, v_claim % 1024 AS part, IF(v_granted, 'held', IF(v_barrier IS NULL, 'waiting', 'paused')) AS state,
    token, IF(v_barrier IS NULL, LEAST(400, 40 * ((v_place - 1) DIV v_room)), 400) AS ms, NULL AS ahead, v_place AS place, v_room AS room
  FROM DUAL WHERE v_granted IS NOT NULL;
END
