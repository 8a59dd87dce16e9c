-- The rest of an ordinary call that has several leaves or joins, once its lease is locked. If one of them
-- needs more care, o_answered is NULL, and the caller rolls back.
CREATE PROCEDURE mylock_internal_sync_plain_lists(
  p_lease BIGINT, p_leaves JSON, p_joins JSON,
  -- NULL, or a list of one, and that claim.
  p_watch LONGBLOB, p_claim BIGINT, p_name VARBINARY(512), p_token BIGINT,
  -- NULL if the server has not been examined.
  p_lowest BIGINT,
  OUT o_answered BOOLEAN)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_base, v_ahead, v_done, v_place, v_room BIGINT;
  DECLARE v_alone BLOB;
  DECLARE v_rows, v_later LONGTEXT CHARACTER SET ascii;
  IF p_leaves IS NOT NULL THEN
    CALL mylock_internal_leave_all(p_lease, p_leaves, v_done);
    IF NOT v_done THEN LEAVE body; END IF;
  END IF;
  IF p_joins IS NOT NULL THEN
    CALL mylock_internal_join_all(p_lease, p_joins, p_watch, p_lowest, NULL, v_base, v_ahead, v_alone, v_rows);
    IF v_base IS NULL THEN LEAVE body; END IF;
  END IF;
  IF p_watch IS NOT NULL THEN
    CALL mylock_internal_report(p_lease, p_claim, p_name, p_token, TRUE, p_lowest, NULL, v_done, v_place, v_room, v_later);
    -- The watch has not been checked, so only a claim that is there shows it to be valid.
    IF v_done IS NULL THEN LEAVE body; END IF;
    SET v_rows = CONCAT_WS(',', v_rows, JSON_ARRAY(p_claim, IF(v_done, 'held', 'waiting'), p_token, NULL, v_place, v_room), v_later);
  END IF;
  CALL mylock_internal_wake_locks(p_lease, p_leaves, IF(v_alone IS NULL, NULL, p_joins), v_rows);
  COMMIT AND NO CHAIN NO RELEASE;
  CALL mylock_internal_reply('ok', IF(p_lowest IS NULL, NULL, @mylock_ttl * 13 DIV 20000), p_joins, v_base, v_ahead, v_alone, v_rows);
  SET o_answered = TRUE;
END
