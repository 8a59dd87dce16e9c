-- A replica that someone left writable has not taken over, even while its source is out of reach.
-- MySQL tells only an account that has the grant for it.
CREATE PROCEDURE mylock_internal_refuse_replica()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_sources INT;
  DECLARE EXIT HANDLER FOR 1142, 1143 BEGIN END;
  SELECT COUNT(*) INTO v_sources
  /*!80000 FROM performance_schema.replication_connection_status
    WHERE SERVICE_STATE <> 'OFF' AND CHANNEL_NAME NOT LIKE 'group_replication%' */
  /*M! FROM information_schema.GLOBAL_STATUS WHERE VARIABLE_NAME = 'SLAVES_RUNNING' AND VARIABLE_VALUE > 0 */;
  IF v_sources THEN
    CALL mylock_internal_fail(69, 'this server is a replica; use the primary, or run `mylock init --restored` if this one has taken over');
  END IF;
END
