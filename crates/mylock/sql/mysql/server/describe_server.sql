-- Refuses a read-only server, and describes any other in session variables:
--
--   @mylock_node         this server
--   @mylock_server       whatever shares its commits: its cluster, or else itself
--   @mylock_started      when it started, in seconds
--   @mylock_durable      whether a crash keeps every commit
--   @mylock_no_get_lock  whether it may forbid GET_LOCK, as Percona XtraDB Cluster does
--
-- A variable that some servers lack can only be named in a prepared statement.
CREATE PROCEDURE mylock_internal_describe_server()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_node, v_server VARBINARY(512) DEFAULT
    CONCAT('server:', @@server_id, '@', @@hostname, ':', @@port /*!80000 , '/', @@server_uuid */);
  DECLARE v_started BIGINT DEFAULT (UUID_SHORT() >> 24) & 0xFFFFFFFF;
  DECLARE v_galera VARCHAR(64) CHARACTER SET ascii;
  -- Root writes straight through read_only, and a fence writes nothing.
  IF CAST(@@global.read_only AS CHAR) NOT IN ('0', 'OFF') OR @@global.innodb_read_only THEN
    CALL mylock_internal_fail(69, 'this server is read-only; connect to the primary');
  END IF;
  SET @mylock_server = NULL, @mylock_cluster = NULL, @mylock_fact = NULL;

  BEGIN
    DECLARE EXIT HANDLER FOR 1142 BEGIN END;
    -- UUID_SHORT also gains a second with every 2^24 uses, so Uptime has the last word. But that wraps
    -- round if the clock is set back to before the start.
    SELECT COALESCE(UNIX_TIMESTAMP() - MAX(IF(VARIABLE_NAME = 'Uptime' AND LENGTH(VARIABLE_VALUE) < 11, VARIABLE_VALUE, NULL)), v_started),
      MAX(IF(VARIABLE_NAME = 'Uptime', NULL, VARIABLE_VALUE))
    INTO v_started, v_galera
    FROM /*!80000 performance_schema.global_status */ /*M! information_schema.GLOBAL_STATUS */
    WHERE VARIABLE_NAME IN ('Uptime', 'wsrep_cluster_state_uuid');
  END;

  -- Without a provider there is no cluster, whatever wsrep_on says.
  IF v_galera NOT IN ('', '00000000-0000-0000-0000-000000000000') THEN
    PREPARE mylock_probe FROM 'SET @mylock_fact = @@wsrep_on';
    EXECUTE mylock_probe;
    IF NOT @mylock_fact THEN
      CALL mylock_internal_fail(69, 'wsrep_on is off, so the other Galera nodes would not learn of a grant; turn it on');
    END IF;
    -- Without this, a node answers from before commits that other nodes have confirmed.
    PREPARE mylock_probe FROM 'SET SESSION wsrep_sync_wait = @@session.wsrep_sync_wait | 7';
    EXECUTE mylock_probe;
    SET v_server = CONCAT('galera:', v_galera);
  ELSEIF FALSE /*!80000 OR TRUE */ THEN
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
      END;
    END;
    IF @mylock_fact THEN
      SET v_server = CONCAT('group:', @mylock_cluster);
    ELSEIF NOT @mylock_fact THEN
      CALL mylock_internal_fail(78, 'multi-primary Group Replication is not supported; use single-primary mode');
    ELSEIF @mylock_cluster IS NOT NULL THEN
      SELECT MAX(server = CAST(CONCAT('group:', @mylock_cluster) AS BINARY)) INTO @mylock_fact
      FROM mylock_settings WHERE id = 1;
      IF @mylock_fact THEN
        CALL mylock_internal_fail(69, 'this server is cut off from its replication group; rejoin it, or use the primary');
      END IF;
    END IF;
  END IF;

  SET @mylock_fact = NULL;
  BEGIN
    DECLARE EXIT HANDLER FOR 1193 BEGIN END;
    PREPARE mylock_probe FROM 'SET @mylock_fact = @@global.innodb_flush_method';
    EXECUTE mylock_probe;
    DEALLOCATE PREPARE mylock_probe;
  END;
  SET @mylock_durable = @@global.innodb_flush_log_at_trx_commit IN (1, 3)
      AND (NOT @@global.log_bin OR @@global.sync_binlog = 1)
      AND COALESCE(@mylock_fact, '') NOT IN ('nosync', 'littlesync'),
    @mylock_no_get_lock = v_server LIKE 'galera:%' AND VERSION() NOT LIKE '%MariaDB%',
    @mylock_started = v_started, @mylock_node = v_node, @mylock_server = v_server,
    @mylock_cluster = NULL, @mylock_fact = NULL;
END
