-- A client's call: renews its lease, applies its ops and reports on its waiters, in one transaction.
-- docs/protocol.md is the contract.
CREATE PROCEDURE mylock_sync(
  lease BIGINT, seq BIGINT, ops LONGTEXT CHARACTER SET utf8mb4, watch LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_then BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_rows, v_row LONGTEXT CHARACTER SET ascii;
  DECLARE v_session VARCHAR(200) CHARACTER SET utf8mb4;
  DECLARE v_entered BOOLEAN;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
    IF v_entered THEN ROLLBACK AND NO CHAIN NO RELEASE; END IF;
    IF v_session IS NOT NULL THEN CALL mylock_internal_adapt_session(v_session); END IF;
    RESIGNAL;
  END;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  IF @@session.innodb_lock_wait_timeout + @@session.lock_wait_timeout > 2 OR @@session.sql_safe_updates
    OR NOT @@session.sql_big_selects OR @@session.group_concat_max_len < 1073741824
  THEN
    CALL mylock_internal_adapt_session(v_session);
  END IF;

  -- The commonest call, in the fewest statements: at most one leave, one join and one watch, with the
  -- commonest keys. If anything is out of the ordinary, it changes nothing.
  IF LENGTH(CONCAT_WS('', ops, watch)) < 1000 AND (seq IS NULL) = (ops IS NULL) AND NOT LOCATE('},', CONCAT_WS('', ops, watch)) THEN
    ordinary: BEGIN
      DECLARE v_left, v_left_token, v_joined, v_limit, v_watched, v_token, v_lowest, v_barrier BIGINT;
      DECLARE v_left_name, v_name, v_watched_name VARBINARY(512);
      DECLARE v_owner VARBINARY(1024);
      DECLARE v_try, v_fine BOOLEAN;
      DECLARE v_change VARCHAR(16) CHARACTER SET ascii;
      -- A transaction is open, a counter is blocked, or the text is not JSON.
      DECLARE EXIT HANDLER FOR 1568, 1205, 3140, 3141, 4037, 4038 SET v_rows = NULL;
      SELECT j.left_id * 1024, UNHEX(j.left_name), j.left_token, j.id * 1024, UNHEX(j.name), COALESCE(j.most, 1), j.try IS NOT NULL,
        j.owner, j.watched_id * 1024, UNHEX(j.watched_name), j.token,
        LENGTH(CONCAT_WS('', ops, watch)) - LENGTH(REPLACE(CONCAT_WS('', ops, watch), ':', '')) =
          IF(j.left_id > 0 AND j.left_token > 0 AND UNHEX(j.left_name) <> '', 4, 0)
          + IF(j.watched_id > 0 AND j.token > 0 AND UNHEX(j.watched_name) <> '', 3, 0)
          + IF(j.id > 0 AND LENGTH(j.name) % 2 = 0 AND CAST(CONVERT(UNHEX(j.name) USING utf8mb4) AS BINARY) = NULLIF(UNHEX(j.name), ''),
            3 + IF(j.most = -1 OR j.most BETWEEN 1 AND 4294967295, 1, 0) + IF(j.try IN ('true', '1'), 1, 0)
              + IF(UNHEX(REPLACE(j.owner, '.', '')) <> '', 1, 0), 0)
      INTO v_left, v_left_name, v_left_token, v_joined, v_name, v_limit, v_try, v_owner, v_watched, v_watched_name, v_token, v_fine
      FROM JSON_TABLE(CONCAT('[', COALESCE(ops, 0), ',', COALESCE(watch, 0), ']'), '$' COLUMNS (
        left_id BIGINT PATH '$[0].leave[0].id', left_name VARCHAR(1000) CHARACTER SET ascii PATH '$[0].leave[0].name',
        left_token BIGINT PATH '$[0].leave[0].token',
        id BIGINT PATH '$[0].join[0].id', name VARCHAR(1000) CHARACTER SET ascii PATH '$[0].join[0].name',
        most BIGINT PATH '$[0].join[0].limit', try VARCHAR(5) CHARACTER SET ascii PATH '$[0].join[0].try',
        owner VARCHAR(1000) CHARACTER SET ascii PATH '$[0].join[0].owner',
        watched_id BIGINT PATH '$[1][0].id', watched_name VARCHAR(1000) CHARACTER SET ascii PATH '$[1][0].name',
        token BIGINT PATH '$[1][0].token')) AS j;
      IF NOT v_fine OR COALESCE(v_left, v_joined, IF(seq IS NULL, v_watched, NULL)) IS NULL THEN LEAVE ordinary; END IF;
      SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
      START TRANSACTION;
      SET v_entered = TRUE;
      CALL mylock_internal_examine(v_change, v_lowest, v_barrier);
      IF COALESCE(v_change, v_barrier) IS NOT NULL OR v_then = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) THEN
        LEAVE ordinary;
      ELSEIF seq IS NOT NULL THEN
        -- This does not renew, so a clock reading from before the row lock does no harm.
        UPDATE mylock_lease AS l SET l.seq = l.seq + 1
        WHERE l.id = lease AND l.seq = seq - 1 AND l.seq >= 0 AND l.breaks = 0 AND l.kind = 'lease' AND l.ttl = @mylock_ttl
          AND l.expires_at > v_then + l.ttl - l.ttl DIV 4 AND v_then < @mylock_sweep_at;
        IF ROW_COUNT() <> 1 THEN LEAVE ordinary; END IF;
      END IF;
      IF v_left IS NOT NULL THEN
        CALL mylock_internal_leave(lease, v_left_name, v_left_token, v_fine);
        IF NOT v_fine THEN LEAVE ordinary; END IF;
      END IF;
      IF v_joined IS NOT NULL THEN
        CALL mylock_internal_join(lease, v_joined, v_name, v_limit, v_try, v_owner, NULL, v_name <=> v_watched_name,
          v_lowest, NULL, v_left_token, v_row);
        SET v_joined = IF(v_left_token IS NULL, NULL, v_joined);
      END IF;
      IF v_watched IS NOT NULL THEN
        CALL mylock_internal_report(lease, v_watched, v_watched_name, v_token, seq IS NOT NULL, v_lowest, NULL, v_fine, v_rows);
        IF v_fine IS NULL THEN SET v_rows = NULL; LEAVE ordinary; END IF;
      END IF;
      CALL mylock_internal_wake_locks(lease, CONCAT_WS(',', v_joined, v_watched), v_left);
      COMMIT AND NO CHAIN NO RELEASE;
      SET v_rows = CONCAT_WS(',',
        JSON_ARRAY(0, 'ok', NULL, NULL, NULL, NULL, IF(seq IS NULL, NULL, @mylock_ttl * 13 DIV 20000)), v_row, v_rows);
    END;
  END IF;

  IF v_rows IS NULL THEN
    IF v_entered THEN ROLLBACK AND NO CHAIN NO RELEASE; END IF;
    CALL mylock_internal_enter();
    SET v_entered = TRUE;
    CALL mylock_internal_sync_all(lease, seq, ops, watch, v_rows);
  END IF;
  IF v_session IS NOT NULL THEN CALL mylock_internal_adapt_session(v_session); END IF;
  CALL mylock_internal_reply(v_rows);
END
