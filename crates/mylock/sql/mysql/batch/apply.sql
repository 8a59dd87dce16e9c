-- Applies a checked list of a call, item by item, and adds their rows to io_rows.
CREATE PROCEDURE mylock_internal_apply(
  p_lease BIGINT, p_op VARCHAR(8) CHARACTER SET ascii, p_list JSON,
  -- NULL in a poll.
  p_repeat BOOLEAN,
  p_lowest BIGINT, p_barrier BIGINT,
  INOUT io_rows LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_claim, v_token, v_limit, v_time, v_ahead, v_place, v_room BIGINT;
  DECLARE v_request, v_refused, v_busy_limit, v_rows_before BIGINT;
  DECLARE v_name, v_busy_name VARBINARY(512);
  DECLARE v_owner, v_value VARBINARY(4096);
  DECLARE v_try, v_done BOOLEAN;
  DECLARE v_row LONGTEXT CHARACTER SET ascii;
  DECLARE v_items CURSOR FOR
    SELECT j.id * 1024 + COALESCE(j.part, 0), UNHEX(j.name), j.token, COALESCE(j.most, 1), COALESCE(j.try IN ('true', '1'), FALSE),
      j.owner, UNHEX(j.value), NULLIF(j.ms, -1) * 1000
    FROM JSON_TABLE(p_list, '$[*]' COLUMNS (
      id BIGINT PATH '$.id', part INT PATH '$.part', name VARCHAR(1024) CHARACTER SET ascii PATH '$.name',
      token BIGINT PATH '$.token', most BIGINT PATH '$.limit', try VARCHAR(5) CHARACTER SET ascii PATH '$.try',
      owner VARCHAR(1024) CHARACTER SET ascii PATH '$.owner', value VARCHAR(8192) CHARACTER SET ascii PATH '$.value',
      ms BIGINT PATH '$.ms', place BIGINT PATH '$.place')) AS j
    -- A waiter has no news while it is in the same place, behind live claims.
    WHERE IF(j.place IS NULL OR p_barrier IS NOT NULL, TRUE, NOT (
      SELECT COUNT(*) = j.place AND MAX(c.ticket) <=> j.token
        AND MIN(GREATEST(l.expires_at, c.keep_until) > v_now AND l.breaks = 0)
      FROM mylock_claim AS c FORCE INDEX (PRIMARY) STRAIGHT_JOIN mylock_lease AS l FORCE INDEX (PRIMARY) ON l.id = c.lease_id
      WHERE c.name = UNHEX(j.name) AND c.ticket <= j.token));
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  OPEN v_items;
  items: LOOP
    SET v_claim = NULL, v_row = NULL;
    FETCH v_items INTO v_claim, v_name, v_token, v_limit, v_try, v_owner, v_value, v_time;
    IF v_claim IS NULL THEN LEAVE items; END IF;
    IF p_op = 'leave' THEN
      CALL mylock_internal_leave(p_lease, v_name, v_token, v_done);
      SET v_row = IF(v_done, NULL, JSON_ARRAY(v_claim, 'pinned'));
    ELSEIF p_op = 'watch' THEN
      CALL mylock_internal_add_report(p_lease, v_claim, v_name, v_token, p_repeat IS NOT NULL, p_lowest, p_barrier, io_rows);
    ELSEIF p_op = 'abandon' THEN
      -- It starts a transaction of its own, and with autocommit off the cursor has opened one.
      COMMIT AND NO CHAIN NO RELEASE;
      CALL mylock_internal_amend('abandon', v_name, v_token, NULL, v_claim, p_lease, v_done);
    ELSEIF p_op <> 'join' THEN
      CALL mylock_internal_keep(p_lease, v_claim, v_name, v_token, p_op = 'detach', v_time, p_repeat, p_barrier, v_row);
    ELSEIF v_try AND v_limit = v_busy_limit AND v_name = v_busy_name AND v_claim DIV 1024 <> v_request THEN
      SET v_row = JSON_ARRAY(v_claim, 'busy'), v_request = v_claim DIV 1024, v_refused = v_request;
    ELSEIF NOT v_claim DIV 1024 <=> v_refused THEN
      IF v_try AND NOT v_claim DIV 1024 <=> v_request THEN
        SET v_request = v_claim DIV 1024, v_rows_before = COALESCE(LENGTH(io_rows), 0);
        SAVEPOINT mylock_request;
      END IF;
      CALL mylock_internal_join(p_lease, v_claim, v_name, v_limit, v_try, v_owner, v_value, FALSE, p_lowest, p_barrier,
        v_token, v_done, v_ahead, v_place, v_room);
      SET v_row = JSON_ARRAY(v_claim,
        CASE WHEN v_done THEN 'held' WHEN p_barrier IS NOT NULL THEN 'paused' WHEN v_try THEN 'busy' ELSE 'waiting' END,
        v_token, v_ahead, v_place, v_room);
      IF v_token IS NULL THEN
        -- The names of one try are taken together or not at all.
        ROLLBACK TO SAVEPOINT mylock_request;
        -- The name is busy for later tries too, unless the request may have been in its own way.
        SET v_busy_name = IF(p_barrier IS NULL AND COALESCE(LENGTH(io_rows), 0) = v_rows_before, v_name, NULL),
          io_rows = NULLIF(LEFT(io_rows, v_rows_before), ''), v_refused = v_request, v_busy_limit = v_limit;
      END IF;
    END IF;
    SET io_rows = NULLIF(CONCAT_WS(',', io_rows, v_row), '');
  END LOOP;
  CLOSE v_items;
END
