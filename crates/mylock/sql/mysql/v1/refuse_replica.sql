-- A replica that someone left writable has not taken over. MySQL only tells privileged accounts.
CREATE PROCEDURE mylock_v1_refuse_replica()
SQL SECURITY INVOKER
BEGIN
  DECLARE EXIT HANDLER FOR 1142 BEGIN END;
  IF VERSION() LIKE '%MariaDB%' THEN
    PREPARE mylock_probe FROM 'SELECT COUNT(*) INTO @mylock_fact FROM information_schema.GLOBAL_STATUS
      WHERE VARIABLE_NAME = ''SLAVE_RUNNING'' AND VARIABLE_VALUE = ''ON''';
  ELSE
    PREPARE mylock_probe FROM 'SELECT COUNT(*) INTO @mylock_fact
      FROM performance_schema.replication_connection_status
      WHERE SERVICE_STATE = ''ON'' AND CHANNEL_NAME NOT LIKE ''group_replication%''';
  END IF;
  EXECUTE mylock_probe;
  DEALLOCATE PREPARE mylock_probe;
  IF @mylock_fact THEN
    CALL mylock_v1_fail(69, 'this server is a replica; use the primary, or run `mylock init --restored` if this one has taken over');
  END IF;
END
