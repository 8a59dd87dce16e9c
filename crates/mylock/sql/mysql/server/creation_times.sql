-- When mylock_claim was created on this server, and when the last of the tables was, in seconds.
CREATE PROCEDURE mylock_internal_creation_times(OUT o_claim BIGINT, OUT o_last BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_zone VARCHAR(64) CHARACTER SET ascii DEFAULT @@session.time_zone;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN SET SESSION time_zone = v_zone; RESIGNAL; END;
  -- Local time is ambiguous for an hour each autumn.
  SET SESSION time_zone = '+00:00';
  SELECT COALESCE(UNIX_TIMESTAMP(MAX(IF(TABLE_NAME = 'mylock_claim', CREATE_TIME, NULL))), 0),
    COALESCE(UNIX_TIMESTAMP(MAX(CREATE_TIME)), 0)
  INTO o_claim, o_last FROM information_schema.TABLES
  WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME IN ('mylock_claim', 'mylock_lease', 'mylock_settings');
  SET SESSION time_zone = v_zone;
END
