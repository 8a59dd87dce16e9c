-- Sets @mylock_server to the identity of whatever shares this server's commits: its cluster, or
-- else itself. p_recorded is the identity in the settings.
--
-- A variable or table that one kind of server lacks can only be named in a prepared statement.
CREATE PROCEDURE mylock_v1_identify(p_recorded VARBINARY(512))
SQL SECURITY INVOKER
BEGIN
  DECLARE v_server VARBINARY(512) DEFAULT
    CONCAT('server:', @@server_id, '@', @@hostname, ':', @@port /*!80000 , '/', @@server_uuid */);
  SET @mylock_server = NULL, @mylock_cluster = NULL, @mylock_fact = NULL;

  IF VERSION() LIKE '%MariaDB%' THEN
    BEGIN
      DECLARE EXIT HANDLER FOR 1193 BEGIN END;
      PREPARE mylock_probe FROM 'SET @mylock_fact = @@global.wsrep_on';
      EXECUTE mylock_probe;
      IF @mylock_fact THEN
        -- Without this, a node answers from before commits that other nodes have confirmed.
        PREPARE mylock_probe FROM 'SET SESSION wsrep_sync_wait = @@session.wsrep_sync_wait | 7';
        EXECUTE mylock_probe;
        PREPARE mylock_probe FROM 'SELECT VARIABLE_VALUE INTO @mylock_cluster
          FROM information_schema.GLOBAL_STATUS WHERE VARIABLE_NAME = ''WSREP_CLUSTER_STATE_UUID''';
        EXECUTE mylock_probe;
        SET v_server = CONCAT('galera:', @mylock_cluster);
      END IF;
      DEALLOCATE PREPARE mylock_probe;
    END;
  ELSE
    BEGIN
      DECLARE EXIT HANDLER FOR 1193 BEGIN END;
      PREPARE mylock_probe FROM 'SET @mylock_cluster = @@global.group_replication_group_name';
      EXECUTE mylock_probe;
      BEGIN
        -- The function fails unless this member is online and in the majority.
        DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @mylock_fact = NULL;
        PREPARE mylock_probe FROM 'SET @mylock_fact = IF(group_replication_get_write_concurrency(),
          @@global.group_replication_single_primary_mode, NULL)';
        EXECUTE mylock_probe;
        DEALLOCATE PREPARE mylock_probe;
      END;
    END;
    IF @mylock_fact THEN
      SET v_server = CONCAT('group:', @mylock_cluster);
    ELSEIF NOT @mylock_fact THEN
      CALL mylock_v1_fail(78, 'multi-primary Group Replication is not supported; use single-primary mode');
    ELSEIF p_recorded = CAST(CONCAT('group:', @mylock_cluster) AS BINARY) THEN
      CALL mylock_v1_fail(69, 'this server is cut off from its replication group; rejoin it, or use the primary');
    END IF;
  END IF;
  SET @mylock_server = v_server, @mylock_cluster = NULL, @mylock_fact = NULL;
END
