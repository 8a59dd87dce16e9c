-- The last step of an installation or upgrade: writes the settings.
CREATE PROCEDURE mylock_v1_configure(
  -- NULL keeps the present value.
  p_max_ttl BIGINT,
  -- Commits may be missing although the server looks the same.
  p_restored BOOLEAN,
  -- No commit is missing although the server has changed.
  p_skip_pause BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_server VARBINARY(512);
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  IF CAST(@@global.read_only AS CHAR) NOT IN ('0', 'OFF') THEN
    CALL mylock_v1_fail(69, 'this server is read-only; connect to the primary');
  ELSEIF @@global.log_bin AND @@global.binlog_format = 'STATEMENT' THEN
    CALL mylock_v1_fail(78, 'binlog_format is STATEMENT, which rules out READ COMMITTED; set it to ROW or MIXED');
  END IF;
  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  START TRANSACTION;
  SELECT MAX(server) INTO v_server FROM mylock_settings WHERE id = 1 FOR UPDATE;
  CALL mylock_v1_identify(v_server);
  INSERT INTO mylock_settings (id, schema_version, installation, max_ttl, server)
  VALUES (1, 1, LEFT(SHA2(CONCAT(UUID(), RAND()), 256), 32), COALESCE(p_max_ttl, 60000000), @mylock_server)
  ON DUPLICATE KEY UPDATE id = id;
  -- The pause comes first, so that it is as long as the old max_ttl.
  IF p_restored OR (v_server <> @mylock_server AND (p_skip_pause OR p_max_ttl IS NOT NULL)) THEN
    CALL mylock_v1_pause();
  END IF;
  UPDATE mylock_settings
  SET max_ttl = COALESCE(p_max_ttl, max_ttl), pause_until = IF(p_skip_pause, 0, pause_until)
  WHERE id = 1;
  COMMIT AND NO CHAIN NO RELEASE;
END
