-- Acts on a change that mylock_internal_examine has found, and makes the settings describe this server.
-- The caller has locked the settings row.
CREATE PROCEDURE mylock_internal_record(p_change VARCHAR(16) CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_now, v_checked_at, v_created, v_last_created BIGINT;
  -- Naming mylock_lease keeps a dump from replacing it before this transaction ends.
  SELECT checked_at INTO v_checked_at FROM mylock_settings
  WHERE id = 1 AND NOT EXISTS (SELECT 1 FROM mylock_lease WHERE FALSE);
  SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  CALL mylock_internal_creation_times(v_created, v_last_created);
  -- A load that was held up has replaced another table since, and may be about to fill in the leases.
  IF p_change = 'orphans' AND v_last_created BETWEEN v_checked_at + 1 AND v_now DIV 1000000 THEN
    SET p_change = 'reloaded';
  END IF;
  -- Where the time of a loss is known, the pause counts from then, and may be over already.
  CASE p_change
    WHEN 'moved' THEN CALL mylock_internal_start_pause(v_now, NULL);
    WHEN 'restarted' THEN CALL mylock_internal_start_pause((GREATEST(@mylock_started, v_last_created) + 1) * 1000000, NULL);
    WHEN 'reloaded' THEN CALL mylock_internal_start_pause((v_last_created + 1) * 1000000, NULL);
    -- Until this very record is on disk, a crash would leave no sign that the server was not durable.
    WHEN 'weakened' THEN CALL mylock_internal_start_pause(v_now, LEAST(@@global.innodb_flush_log_at_timeout, 60) * 1000000 + 1100000);
    WHEN 'orphans' THEN
      -- A claim that was made between two tables of a dump has lost its lease. An ended one lets it be cleared.
      INSERT INTO mylock_lease (id, kind, holder, ttl, expires_at, seq)
      SELECT DISTINCT c.lease_id, 'lease', 'unknown', 0, v_now, -1
      FROM mylock_claim AS c LEFT JOIN mylock_lease AS l ON l.id = c.lease_id WHERE l.id IS NULL;
    ELSE BEGIN END;
  END CASE;
  UPDATE mylock_settings SET
    orphans = p_change <> 'orphans' AND (orphans OR p_change IN ('moved', 'restarted', 'reloaded')),
    returned_at = IF(node = @mylock_node AND ABS(started - @mylock_started) > 1, v_now, returned_at),
    -- Earlier clients would write their text back, and restart the pause at every call.
    server = IF(server = 'galera:' AND p_change <> 'moved', server, @mylock_server), node = @mylock_node, checked_at = v_now DIV 1000000,
    started = @mylock_started, durable = @mylock_durable, tables_created = v_created
  WHERE id = 1;
END
