-- Any call of mylock_sync.
CREATE PROCEDURE mylock_internal_sync_lists(
  p_lease BIGINT, p_seq BIGINT, p_ops JSON, p_watch LONGTEXT CHARACTER SET utf8mb4,
  -- Whether it has waited for a row in vain already.
  p_blocked BOOLEAN,
  -- Whether to record runs 'within' the transaction or 'after' it, or (NULL) not at all.
  p_history VARCHAR(6) CHARACTER SET ascii, p_records JSON)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_lowest, v_barrier, v_now, v_seq, v_ttl, v_expires_at, v_breaks, v_base, v_ahead, v_unused BIGINT;
  DECLARE v_leaves JSON DEFAULT JSON_EXTRACT(p_ops, '$.leave');
  DECLARE v_joins JSON DEFAULT JSON_EXTRACT(p_ops, '$.join');
  -- The rarer lists.
  DECLARE v_rest JSON DEFAULT IF(JSON_LENGTH(p_ops) + ISNULL(v_leaves) + ISNULL(v_joins) > 2, p_ops, NULL);
  DECLARE v_repeat, v_renew, v_done BOOLEAN;
  DECLARE v_alone BLOB;
  DECLARE v_state VARCHAR(9) CHARACTER SET ascii DEFAULT 'ok';
  DECLARE v_rows LONGTEXT CHARACTER SET ascii;
  IF v_rest IS NOT NULL THEN
    CALL mylock_internal_apply(p_lease, 'abandon', JSON_EXTRACT(v_rest, '$.abandon'), NULL, NULL, NULL, v_rows);
    -- With autocommit off, its cursor has opened a transaction.
    COMMIT AND NO CHAIN NO RELEASE;
  END IF;
  CALL mylock_internal_start(v_joins IS NOT NULL OR p_watch IS NOT NULL, v_lowest, v_barrier);
  IF @mylock_choice = 'left' THEN
    -- Writes that conflict between nodes can stall a cluster.
    CALL mylock_internal_fail(69, 'the other clients have moved to another Galera node; connect again');
  END IF;
  IF p_history = 'within' THEN CALL mylock_internal_reach_history(); END IF;
  IF p_seq IS NULL THEN
    SELECT MAX(seq), MAX(expires_at) INTO v_seq, v_expires_at FROM mylock_lease WHERE id = p_lease AND kind = 'lease';
  ELSE
    SELECT MAX(seq), MAX(ttl), MAX(expires_at), MAX(breaks) INTO v_seq, v_ttl, v_expires_at, v_breaks
    FROM mylock_lease WHERE id = p_lease AND kind = 'lease' FOR UPDATE;
  END IF;
  -- A statement's clock stands still while it waits for a row lock, so read it afterwards.
  SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), v_repeat = v_seq >= p_seq,
    -- A bare renewal may or may not have been overtaken by the next call.
    v_state = CASE
      WHEN v_seq >= 0 AND v_seq < p_seq - (p_ops IS NOT NULL) THEN 'forgotten'
      WHEN v_seq BETWEEN 0 AND COALESCE(p_seq + (p_ops IS NULL), v_seq) AND v_expires_at > v_now THEN 'ok'
      ELSE IF(v_barrier IS NULL, 'lost', 'forgotten')
    END;

  IF v_state = 'ok' AND p_seq IS NOT NULL THEN
    -- A repeat always writes: the first commit can be visible before it is on disk, and only a
    -- commit's own reply waits for that.
    SET v_renew = v_repeat OR COALESCE(v_leaves, v_joins) IS NULL OR v_expires_at <= v_now + v_ttl - v_ttl DIV 4,
      v_expires_at = IF(v_renew, GREATEST(v_expires_at + 1, v_now + v_ttl), v_expires_at), @mylock_ttl = v_ttl;
    UPDATE mylock_lease SET seq = GREATEST(seq, p_seq), expires_at = v_expires_at WHERE id = p_lease;
    IF v_breaks > 0 THEN
      CALL mylock_internal_tell_breaks(p_lease, IF(v_repeat, NULL, p_seq), v_rows);
    END IF;
    IF v_rest IS NOT NULL THEN
      CALL mylock_internal_apply(p_lease, 'keep', JSON_EXTRACT(v_rest, '$.keep'), v_repeat, v_lowest, v_barrier, v_rows);
      CALL mylock_internal_apply(p_lease, 'detach', JSON_EXTRACT(v_rest, '$.detach'), v_repeat, v_lowest, v_barrier, v_rows);
    END IF;
    IF v_leaves IS NOT NULL THEN
      CALL mylock_internal_leave_all(p_lease, v_leaves, v_done);
      IF NOT v_done THEN CALL mylock_internal_apply(p_lease, 'leave', v_leaves, v_repeat, v_lowest, v_barrier, v_rows); END IF;
    END IF;
    IF v_joins IS NOT NULL AND NOT (v_repeat OR p_blocked) THEN
      BEGIN
        -- A blocked counter must not cost the lease its renewal. The joins are then answered as in a repeat.
        DECLARE EXIT HANDLER FOR 1205 BEGIN
          IF @@innodb_rollback_on_timeout THEN RESIGNAL; END IF;
          SET p_blocked = TRUE;
        END;
        CALL mylock_internal_join_all(p_lease, v_joins, p_watch, v_lowest, v_barrier, v_base, v_ahead, v_alone, v_rows);
      END;
    END IF;
    IF v_joins IS NOT NULL AND v_base IS NULL THEN
      IF v_repeat OR p_blocked THEN
        CALL mylock_internal_find_joins(p_lease, v_joins, v_lowest, v_barrier, v_rows);
      ELSE
        CALL mylock_internal_apply(p_lease, 'join', v_joins, FALSE, v_lowest, v_barrier, v_rows);
      END IF;
      SET v_joins = NULL, v_alone = NULL;
    END IF;
  END IF;
  IF v_state = 'ok' AND p_watch IS NOT NULL THEN
    CALL mylock_internal_apply(p_lease, 'watch', p_watch, v_repeat, v_lowest, v_barrier, v_rows);
  END IF;
  -- Last, so that no row of the history is locked while the call waits for another.
  IF p_history = 'within' THEN
    CALL mylock_internal_write_runs(p_lease, JSON_EXTRACT(p_ops, '$.join'), p_records, v_alone, v_rows);
    -- More than it can have added. An ending has the time for a backlog.
    CALL mylock_internal_trim(2 * COALESCE(JSON_LENGTH(p_ops, '$.join'), 0) + COALESCE(100 + JSON_LENGTH(p_records), 0), v_unused);
  END IF;
  IF v_state = 'ok' THEN
    CALL mylock_internal_wake_locks(p_lease, v_leaves, IF(v_alone IS NULL, NULL, v_joins), v_rows);
    IF v_barrier IS NOT NULL AND v_renew THEN
      -- A dump that is loaded only in part can take claims away and leave their lease (G2).
      SELECT 'paused', NULLIF(CONCAT_WS(',', v_rows, GROUP_CONCAT('[', claim_id, ']')), '') INTO v_state, v_rows
      FROM mylock_claim FORCE INDEX (by_lease) WHERE lease_id = p_lease;
    ELSEIF JSON_CONTAINS_PATH(v_rest, 'one', '$.close') AND v_breaks = 0 AND v_rows IS NULL THEN
      SELECT IF(MIN(ticket) IS NULL, 'closed', 'ok') INTO v_state FROM mylock_claim FORCE INDEX (by_lease) WHERE lease_id = p_lease;
      DELETE FROM mylock_lease WHERE id = p_lease AND v_state = 'closed';
    END IF;
  END IF;
  COMMIT AND NO CHAIN NO RELEASE;
  IF p_history = 'after' THEN
    CALL mylock_internal_write_late(p_lease, JSON_EXTRACT(p_ops, '$.join'), p_records, v_alone, v_rows);
  END IF;
  IF v_renew IS NOT NULL AND v_now >= COALESCE(@mylock_sweep_at, 0) THEN
    CALL mylock_internal_tidy();
  END IF;
  CALL mylock_internal_reply(v_state,
    IF(v_state <> 'closed' AND (v_renew OR NOT v_renew AND v_barrier IS NULL), (LEAST(v_expires_at - v_now, v_ttl) - v_ttl DIV 10) DIV 1000, NULL),
    IF(v_base IS NULL, NULL, v_joins), v_base, v_ahead, v_alone, v_rows);
END
