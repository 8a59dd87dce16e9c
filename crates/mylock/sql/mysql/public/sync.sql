-- A client's call: renews its lease, applies its ops and reports on its waiters, in one transaction.
-- docs/protocol.md is the contract.
CREATE PROCEDURE mylock_sync(
  lease BIGINT, seq BIGINT, ops LONGTEXT CHARACTER SET utf8mb4, watch LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_then BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_session VARCHAR(200) CHARACTER SET utf8mb4;
  DECLARE v_entered, v_answered BOOLEAN;
  DECLARE v_error INT;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
    IF v_entered THEN ROLLBACK AND NO CHAIN NO RELEASE; END IF;
    IF v_session IS NOT NULL THEN CALL mylock_internal_adapt_session(v_session); END IF;
    -- A session is told only once that the clients have left its node: it may have no other.
    SET @mylock_choice = NULLIF(@mylock_choice, 'left');
    RESIGNAL;
  END;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  IF @@session.innodb_lock_wait_timeout + @@session.lock_wait_timeout > 2 OR @@session.sql_safe_updates
    OR NOT @@session.sql_big_selects OR @@session.group_concat_max_len < 1073741824
  THEN
    CALL mylock_internal_adapt_session(v_session);
  END IF;

  -- The commonest calls, in the fewest statements: leaves, joins and at most one watch, written in the
  -- usual way. If anything is out of the ordinary, it changes nothing.
  IF COALESCE(LENGTH(watch), 0) < 1000 AND (seq IS NULL) = (ops IS NULL) THEN
    ordinary: BEGIN
      DECLARE v_left, v_left_token, v_joined, v_limit, v_try, v_watched, v_watched_token, v_lowest, v_barrier, v_followed BIGINT;
      DECLARE v_token, v_granted, v_ahead, v_place, v_room, v_watched_granted, v_watched_place, v_watched_room BIGINT;
      DECLARE v_left_name, v_name, v_watched_name, v_owner VARBINARY(512);
      DECLARE v_lists BOOLEAN DEFAULT LENGTH(ops) >= 1000 OR LOCATE('},{', ops);
      DECLARE v_text VARBINARY(1000) DEFAULT IF(v_lists, NULL, ops);
      DECLARE v_leave, v_join VARBINARY(1000);
      DECLARE v_leaves, v_joins JSON;
      DECLARE v_more LONGTEXT CHARACTER SET ascii;
      -- Bad text, an open transaction and a blocked row are for the general call to deal with.
      DECLARE EXIT HANDLER FOR SQLEXCEPTION, 1265 BEGIN
        GET DIAGNOSTICS CONDITION 1 v_error = MYSQL_ERRNO;
        IF v_entered AND v_error <> 1205 THEN RESIGNAL; END IF;
      END;
      IF v_lists THEN
        IF LOCATE('"try"', ops) OR LOCATE('"record"', ops) THEN LEAVE ordinary; END IF;
        CALL mylock_internal_check_call(lease, seq, ops, NULL);
        SET v_leaves = JSON_EXTRACT(ops, '$.leave'), v_joins = JSON_EXTRACT(ops, '$.join');
        IF JSON_LENGTH(ops) + ISNULL(v_leaves) + ISNULL(v_joins) > 2 THEN LEAVE ordinary; END IF;
      ELSEIF v_text LIKE '{"leave"%' THEN
        -- It is the usual way if writing the values back gives the same text. The JSON functions cost more.
        SET v_left = SUBSTRING_INDEX(SUBSTRING(v_text, 17), ',', 1), v_left_token = SUBSTRING_INDEX(SUBSTRING_INDEX(v_text, '}', 1), ':', -1),
          v_left_name = UNHEX(SUBSTRING_INDEX(SUBSTRING_INDEX(v_text, '"', 8), '"', -1)),
          v_leave = CONCAT('"leave":[{"id":', LEAST(GREATEST(v_left, 1), 9007199254740991), ',"name":"', LOWER(HEX(v_left_name)), '","token":', v_left_token, '}]');
      END IF;
      IF LOCATE('"join"', v_text) THEN
        SET v_join = SUBSTRING_INDEX(v_text, '[{"id":', -1), v_joined = SUBSTRING_INDEX(v_join, ',', 1),
          v_name = NULLIF(UNHEX(SUBSTRING_INDEX(SUBSTRING_INDEX(v_join, '"', 4), '"', -1)), '');
        IF v_join LIKE '%,%,%' THEN
          SET v_limit = JSON_EXTRACT(ops, '$.join[0].limit'), v_try = LOCATE('"try"', ops) > 0,
            v_owner = JSON_UNQUOTE(JSON_EXTRACT(ops, '$.join[0].owner')),
            v_more = CONCAT_WS('', CONCAT(',"limit":', IF(v_limit = -1 OR v_limit BETWEEN 1 AND 4294967295, v_limit, NULL)),
              IF(v_try, ',"try":true', NULL), CONCAT(',"owner":"', IF(UNHEX(REPLACE(v_owner, '.', '')) <> '', v_owner, NULL), '"'));
        END IF;
        SET v_join = CONCAT('"join":[{"id":', LEAST(GREATEST(v_joined, 1), 9007199254740991), ',"name":"',
          LOWER(HEX(CONVERT(v_name USING utf8mb4))), '"', COALESCE(v_more, ''), '}]');
      END IF;
      IF NOT v_text <=> CONCAT('{', NULLIF(CONCAT_WS(',', v_leave, v_join), ''), '}') OR COALESCE(ops, watch) IS NULL THEN
        LEAVE ordinary;
      ELSEIF watch IS NOT NULL THEN
        SET v_text = watch, v_watched = SUBSTRING_INDEX(SUBSTRING(v_text, 8), ',', 1),
          v_watched_name = UNHEX(SUBSTRING_INDEX(SUBSTRING_INDEX(v_text, '"', 6), '"', -1)),
          v_watched_token = SUBSTRING_INDEX(SUBSTRING_INDEX(v_text, '}', 1), ':', -1);
        IF NOT v_text <=> CONCAT('[{"id":', LEAST(GREATEST(v_watched, 1), 9007199254740991), ',"name":"', LOWER(HEX(v_watched_name)), '","token":', v_watched_token, '}]') THEN
          LEAVE ordinary;
        END IF;
      END IF;

      SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
      START TRANSACTION;
      SET v_entered = TRUE;
      -- Leaves alone grant nothing. If they give no trust either, they only need a server that may be written to.
      IF COALESCE(v_joined, v_watched) IS NOT NULL OR v_joins IS NOT NULL OR @mylock_choice IS NOT NULL
        OR NOT LOCATE(CONCAT_WS('/', @@server_id, @@hostname, @@port, CONNECTION_ID(), @@global.read_only), @mylock_facts) <=> 1
      THEN
        CALL mylock_internal_examine(v_more, v_lowest, v_barrier);
      END IF;
      IF COALESCE(v_more, v_barrier) IS NOT NULL OR @mylock_choice = 'left' OR v_then = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) THEN
        LEAVE ordinary;
      ELSEIF seq IS NOT NULL THEN
        -- This does not renew, so a clock reading from before the row lock does no harm.
        UPDATE mylock_lease AS l SET l.seq = l.seq + 1
        WHERE l.id = lease AND l.seq = seq - 1 AND l.seq >= 0 AND l.breaks = 0 AND l.kind = 'lease' AND l.ttl = @mylock_ttl
          AND l.expires_at + 0 > v_then + l.ttl - l.ttl DIV 4 AND v_then < @mylock_sweep_at;
        IF ROW_COUNT() <> 1 THEN LEAVE ordinary; END IF;
      END IF;
      IF v_lists THEN
        CALL mylock_internal_sync_plain_lists(lease, v_leaves, v_joins, watch, v_watched * 1024, v_watched_name, v_watched_token, v_lowest, v_answered);
        LEAVE ordinary;
      ELSEIF v_left IS NOT NULL THEN
        -- No row comes for a claim that is fenced, kept or gone.
        SELECT MAX((SELECT k.last_ticket FROM mylock_counter AS k WHERE k.slot = CRC32(v_left_name) % 16384) > v_left_token)
        INTO v_followed FROM mylock_claim AS c FORCE INDEX (PRIMARY)
        WHERE c.name = v_left_name AND c.ticket = v_left_token AND c.lease_id = lease AND c.claim_id = v_left * 1024 AND c.keep_until = 0
        FOR UPDATE SKIP LOCKED;
        IF v_followed IS NULL THEN LEAVE ordinary; END IF;
        DELETE FROM mylock_claim WHERE name = v_left_name AND ticket = v_left_token;
      END IF;
      IF v_joined IS NOT NULL THEN
        CALL mylock_internal_join(lease, v_joined * 1024, v_name, COALESCE(v_limit, 1), v_try IS TRUE, v_owner, NULL,
          v_name <=> v_watched_name, v_lowest, NULL, v_token, v_granted, v_ahead, v_place, v_room);
      END IF;
      IF v_watched IS NOT NULL THEN
        CALL mylock_internal_report(lease, v_watched * 1024, v_watched_name, v_watched_token, seq IS NOT NULL, v_lowest, NULL,
          v_watched_granted, v_watched_place, v_watched_room, v_more);
        IF v_watched_granted IS NULL OR v_more IS NOT NULL THEN LEAVE ordinary; END IF;
      END IF;
      IF COALESCE(v_joined, v_watched) IS NOT NULL THEN
        -- One that is behind the client's own claims is not waited on yet.
        CALL mylock_internal_wake_lock(CONCAT(lease, ':', IF(v_token AND (v_granted OR v_place), v_joined, v_watched) * 1024), NULL);
      END IF;
      IF v_followed AND (v_watched_granted AND v_watched_name = v_left_name) IS NOT TRUE THEN
        CALL mylock_internal_commit_and_pass_on(v_left_name);
      ELSE
        COMMIT AND NO CHAIN NO RELEASE;
      END IF;
      IF v_left IS NOT NULL THEN
        CALL mylock_internal_wake_lock(NULL, CONCAT(lease, ':', v_left * 1024));
      END IF;

      IF COALESCE(v_joined, v_watched) IS NULL THEN
        SELECT 0 AS id, 0 AS part, 'ok' AS state, NULL AS token, IF(v_lowest IS NULL, NULL, @mylock_ttl * 13 DIV 20000) AS ms,
          NULL AS ahead, NULL AS place, NULL AS room;
      ELSEIF v_granted AND v_watched IS NULL THEN
        SELECT 0 AS id, 0 AS part, 'ok' AS state, NULL AS token, @mylock_ttl * 13 DIV 20000 AS ms, NULL AS ahead, NULL AS place, NULL AS room
        UNION ALL SELECT v_joined, 0, 'held', v_token, 0, v_ahead, v_place, v_room;
      ELSE
        SELECT 0 AS id, 0 AS part, 'ok' AS state, NULL AS token, IF(seq IS NULL, NULL, @mylock_ttl * 13 DIV 20000) AS ms,
          NULL AS ahead, NULL AS place, NULL AS room
        UNION ALL
        SELECT v_joined, 0, IF(v_granted, 'held', IF(v_try, 'busy', 'waiting')), v_token,
          COALESCE(LEAST(400, 40 * ((v_place - 1) DIV v_room)), 0), v_ahead, v_place, v_room FROM DUAL WHERE v_joined IS NOT NULL
        UNION ALL
        SELECT v_watched, 0, IF(v_watched_granted, 'held', 'waiting'), v_watched_token,
          LEAST(400, 40 * ((v_watched_place - 1) DIV v_watched_room)), NULL, v_watched_place, v_watched_room FROM DUAL WHERE v_watched IS NOT NULL;
      END IF;
      SET v_answered = TRUE;
    END;
  END IF;

  IF v_answered IS NULL THEN
    IF v_entered THEN ROLLBACK AND NO CHAIN NO RELEASE; END IF;
    CALL mylock_internal_enter();
    SET v_entered = TRUE;
    CALL mylock_internal_check_call(lease, seq, ops, watch);
    IF LOCATE('"record"', ops) THEN
      CALL mylock_internal_sync_recording(lease, seq, ops, watch);
    ELSE
      CALL mylock_internal_sync_lists(lease, seq, ops, watch, v_error <=> 1205, NULL, NULL);
    END IF;
  END IF;
  IF v_session IS NOT NULL THEN CALL mylock_internal_adapt_session(v_session); END IF;
END
