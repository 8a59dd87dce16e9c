-- Any call of mylock_sync. o_rows is its reply.
CREATE PROCEDURE mylock_internal_sync_all(
  p_lease BIGINT, p_seq BIGINT, p_ops LONGTEXT CHARACTER SET utf8mb4, p_watch LONGTEXT CHARACTER SET utf8mb4,
  OUT o_rows LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_lowest, v_barrier, v_now, v_seq, v_ttl, v_expires_at, v_breaks, v_keys BIGINT;
  DECLARE v_ops, v_watch, v_leaves, v_keeps, v_detaches, v_joins, v_abandons JSON;
  DECLARE v_repeat, v_renew, v_done BOOLEAN;
  DECLARE v_taken, v_left LONGBLOB;
  IF LENGTH(p_ops) > 4194304 OR LENGTH(p_watch) > 4194304 OR NOT JSON_VALID(p_ops) OR NOT JSON_VALID(p_watch) THEN
    CALL mylock_internal_fail(64, 'ops and watch must each be JSON of at most 4 MiB, or NULL');
  END IF;
  -- No valid value has a colon, so the colons count the keys, and show one that is unknown.
  SET v_ops = p_ops, v_watch = p_watch, v_leaves = JSON_EXTRACT(v_ops, '$.leave'), v_keeps = JSON_EXTRACT(v_ops, '$.keep'),
    v_detaches = JSON_EXTRACT(v_ops, '$.detach'), v_joins = JSON_EXTRACT(v_ops, '$.join'), v_abandons = JSON_EXTRACT(v_ops, '$.abandon'),
    v_renew = COALESCE(v_leaves, v_keeps, v_detaches, v_joins) IS NULL,
    v_keys = LENGTH(CONCAT_WS('', p_ops, p_watch)) - LENGTH(REPLACE(CONCAT_WS('', p_ops, p_watch), ':', '')) - 5
      + ISNULL(v_leaves) + ISNULL(v_keeps) + ISNULL(v_detaches) + ISNULL(v_joins) + ISNULL(v_abandons);
  IF v_leaves IS NOT NULL THEN CALL mylock_internal_check_list('leave', v_leaves, v_keys); END IF;
  IF v_keeps IS NOT NULL THEN CALL mylock_internal_check_list('keep', v_keeps, v_keys); END IF;
  IF v_detaches IS NOT NULL THEN CALL mylock_internal_check_list('detach', v_detaches, v_keys); END IF;
  IF v_joins IS NOT NULL THEN CALL mylock_internal_check_list('join', v_joins, v_keys); END IF;
  IF v_abandons IS NOT NULL THEN CALL mylock_internal_check_list('abandon', v_abandons, v_keys); END IF;
  IF v_watch IS NOT NULL THEN CALL mylock_internal_check_list('watch', v_watch, v_keys); END IF;
  IF v_keys <> 0 OR JSON_TYPE(v_ops) <> 'OBJECT' THEN
    CALL mylock_internal_fail(64, 'ops must be an object, and no key may be unknown, repeated or null; see docs/protocol.md');
  ELSEIF p_lease IS NULL OR p_seq < (p_ops IS NOT NULL) OR p_seq IS NULL AND NOT v_renew THEN
    CALL mylock_internal_fail(64, 'a call needs a lease from mylock_open, and one with ops a seq from 1 up');
  END IF;

  IF v_abandons IS NOT NULL THEN
    CALL mylock_internal_apply(p_lease, 'abandon', v_abandons, NULL, NULL, NULL, o_rows);
  END IF;
  CALL mylock_internal_start(v_joins IS NOT NULL OR v_watch IS NOT NULL, v_lowest, v_barrier);
  IF p_seq IS NOT NULL THEN
    SELECT MAX(seq), MAX(ttl), MAX(expires_at), MAX(breaks) INTO v_seq, v_ttl, v_expires_at, v_breaks
    FROM mylock_lease WHERE id = p_lease AND kind = 'lease' FOR UPDATE;
    -- A statement's clock stands still while it waits for a row lock, so read it afterwards.
    SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), v_repeat = v_seq >= p_seq,
      -- A bare renewal may or may not have been overtaken by the next call.
      v_seq = v_seq - (p_ops IS NULL);
    IF NOT COALESCE(v_seq IN (p_seq - 1, p_seq) AND v_seq + (p_ops IS NULL) >= 0 AND v_expires_at > v_now, FALSE) THEN
      ROLLBACK AND NO CHAIN NO RELEASE;
      SET o_rows = JSON_ARRAY(0, IF(v_seq + (p_ops IS NULL) >= 0 AND v_seq < p_seq - 1 OR v_barrier IS NOT NULL, 'forgotten', 'lost'));
      LEAVE body;
    END IF;
    -- A repeat always writes: the first commit can be visible before it is on disk, and only a
    -- commit's own reply waits for that.
    SET v_renew = v_renew OR v_repeat OR v_expires_at <= v_now + v_ttl - v_ttl DIV 4,
      v_expires_at = IF(v_renew, GREATEST(v_expires_at + 1, v_now + v_ttl), v_expires_at), @mylock_ttl = v_ttl;
    UPDATE mylock_lease SET seq = GREATEST(seq, p_seq), expires_at = v_expires_at WHERE id = p_lease;
  END IF;
  SET o_rows = JSON_ARRAY(0, IF(v_barrier IS NOT NULL AND v_renew AND p_seq IS NOT NULL, 'paused', 'ok'), NULL, NULL, NULL, NULL,
    IF(v_renew OR v_barrier IS NULL, (LEAST(v_expires_at - v_now, v_ttl) - v_ttl DIV 10) DIV 1000, NULL));
  IF v_breaks > 0 THEN
    CALL mylock_internal_tell_breaks(p_lease, IF(v_repeat, NULL, p_seq), o_rows);
  END IF;

  IF v_keeps IS NOT NULL THEN CALL mylock_internal_apply(p_lease, 'keep', v_keeps, v_repeat, v_lowest, v_barrier, o_rows); END IF;
  IF v_detaches IS NOT NULL THEN CALL mylock_internal_apply(p_lease, 'detach', v_detaches, v_repeat, v_lowest, v_barrier, o_rows); END IF;
  IF v_leaves IS NOT NULL THEN
    CALL mylock_internal_leave_all(p_lease, v_leaves, v_done);
    IF NOT v_done THEN CALL mylock_internal_apply(p_lease, 'leave', v_leaves, v_repeat, v_lowest, v_barrier, o_rows); END IF;
  END IF;
  IF JSON_LENGTH(v_joins) > 0 THEN
    SET v_done = FALSE;
    IF NOT v_repeat THEN
      BEGIN
        -- A blocked counter must not cost the lease its renewal.
        DECLARE EXIT HANDLER FOR 1205 BEGIN
          IF v_done OR @@innodb_rollback_on_timeout THEN RESIGNAL; END IF;
          SET v_repeat = TRUE;
        END;
        CALL mylock_internal_join_all(p_lease, v_joins, p_watch, v_lowest, v_barrier, v_done, o_rows);
      END;
    END IF;
    IF NOT v_done THEN CALL mylock_internal_apply(p_lease, 'join', v_joins, v_repeat, v_lowest, v_barrier, o_rows); END IF;
  END IF;
  IF v_watch IS NOT NULL THEN CALL mylock_internal_apply(p_lease, 'watch', v_watch, v_repeat, v_lowest, v_barrier, o_rows); END IF;

  IF v_leaves IS NOT NULL AND @mylock_wake_locks <> ',' THEN
    SELECT GROUP_CONCAT(j.id * 1024 + COALESCE(j.part, 0)) INTO v_left
    FROM JSON_TABLE(v_leaves, '$[*]' COLUMNS (id BIGINT PATH '$.id', part INT PATH '$.part')) AS j
    WHERE LOCATE(CAST(CONCAT(':', j.id * 1024 + COALESCE(j.part, 0), ',') AS BINARY), @mylock_wake_locks);
  END IF;
  -- A large batch is short of time, and its claims are seldom waited for.
  IF LENGTH(o_rows) < 600 THEN
    SELECT GROUP_CONCAT(j.claim) INTO v_taken
    FROM JSON_TABLE(CONCAT('[', o_rows, ']'), '$[*]' COLUMNS (claim BIGINT PATH '$[0]', token BIGINT PATH '$[2]')) AS j
    WHERE j.token > 0;
  END IF;
  CALL mylock_internal_wake_locks(p_lease, v_taken, v_left);

  IF p_seq IS NULL AND LOCATE('broken', o_rows) THEN
    SELECT IF(COUNT(*), o_rows, JSON_ARRAY(0, IF(v_barrier IS NULL, 'lost', 'forgotten'))) INTO o_rows FROM mylock_lease
    WHERE id = p_lease AND seq >= 0 AND expires_at > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  ELSEIF p_seq IS NOT NULL AND v_barrier IS NOT NULL AND v_renew THEN
    -- A dump that is loaded only in part can take claims away and leave their lease (G2).
    SELECT CONCAT_WS(',', o_rows, GROUP_CONCAT('[', claim_id, ']')) INTO o_rows
    FROM mylock_claim FORCE INDEX (by_lease) WHERE lease_id = p_lease;
  END IF;
  COMMIT AND NO CHAIN NO RELEASE;
  IF v_now >= COALESCE(@mylock_sweep_at, 0) THEN
    CALL mylock_internal_tidy();
  END IF;
END
