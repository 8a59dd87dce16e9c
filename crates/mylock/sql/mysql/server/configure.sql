-- The last step of an installation or upgrade: writes the settings.
CREATE PROCEDURE mylock_internal_configure(
  -- NULL keeps the present value.
  p_max_ttl BIGINT,
  -- Commits may be missing although the server looks the same.
  p_restored BOOLEAN,
  -- No commit is missing although the server has changed.
  p_skip_pause BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_change VARCHAR(16) CHARACTER SET ascii;
  DECLARE v_created, v_unused, v_old_max_ttl BIGINT;
  DECLARE v_must_flush BOOLEAN;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  CALL mylock_internal_describe_server();
  IF @@global.log_bin AND @@global.binlog_format = 'STATEMENT' THEN
    CALL mylock_internal_fail(78, 'binlog_format is STATEMENT, which rules out READ COMMITTED; set it to ROW or MIXED');
  END IF;
  -- Creation times are whole seconds, so a dump that was loaded within this one would not show.
  -- A cluster's other nodes may have created new tables only just now.
  CALL mylock_internal_creation_times(v_created, v_unused);
  DO SLEEP(GREATEST(0, LEAST(1.02,
    v_created + IF(@mylock_server = @mylock_node, 1.02, 60) - TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) / 1e6)));

  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  START TRANSACTION;
  SELECT MAX(max_ttl) INTO v_old_max_ttl FROM mylock_settings WHERE id = 1 FOR UPDATE;
  IF v_old_max_ttl IS NULL THEN
    INSERT INTO mylock_settings (id, schema_version, installation, max_ttl, server)
    VALUES (1, 1, LEFT(SHA2(CONCAT(UUID(), RAND()), 256), 32), COALESCE(p_max_ttl, 60000000), @mylock_server)
    ON DUPLICATE KEY UPDATE id = id;
    -- Used counters mean that the settings have been lost, and maybe more.
    SELECT IF(MAX(last_ticket) > 0, 'moved', 'harmless') INTO v_change FROM mylock_counter;
  ELSE
    REPEAT
      CALL mylock_internal_examine(v_change, v_unused, v_unused);
    UNTIL NOT v_change <=> 'unsynced' END REPEAT;
    -- Installing on a replica that was left writable does not make it take over.
    IF v_change = 'moved' AND NOT (p_restored OR p_skip_pause) THEN
      IF p_max_ttl IS NULL THEN
        SET v_change = NULL;
      ELSE
        CALL mylock_internal_refuse_replica();
      END IF;
    END IF;
  END IF;
  -- A pause is as long as the greater of the old max_ttl and the new.
  UPDATE mylock_settings SET max_ttl = p_max_ttl WHERE id = 1 AND max_ttl < p_max_ttl;
  IF p_restored OR v_change NOT IN ('weakened', 'returned') THEN
    CALL mylock_internal_record(IF(p_restored, 'moved', v_change));
  END IF;
  -- If a crash undid these settings, the pause after it would be missing or too short.
  SET v_must_flush = NOT @mylock_durable AND (v_old_max_ttl IS NULL OR p_max_ttl > v_old_max_ttl);
  IF v_must_flush THEN
    CALL mylock_internal_record('weakened');
  END IF;
  UPDATE mylock_settings
  SET max_ttl = COALESCE(p_max_ttl, max_ttl), pause_until = IF(p_skip_pause, 0, pause_until)
  WHERE id = 1;
  COMMIT AND NO CHAIN NO RELEASE;
  IF v_must_flush THEN
    DO SLEEP(2.1);
  END IF;
END
