-- Refuses a server that must not grant, and compares any other with what the settings say of it.
-- It writes nothing. o_change is NULL, or:
--
--   'moved'      another server or cluster answers: a failover
--   'unsynced'   a Galera node has only now been told to catch up before each transaction
--   'restarted'  a server that was not durable has restarted
--   'reloaded'   the tables have been created anew, as loading a dump does
--   'weakened'   the server has ceased to be durable
--   'harmless'   the settings are out of date, but no commit is lost
--   'orphans'    the pause after a reload is over
--   'returned'   its restart was recorded less than 0.3 s ago
CREATE PROCEDURE mylock_internal_examine(
  OUT o_change VARCHAR(16) CHARACTER SET ascii,
  OUT o_lowest BIGINT,
  -- During a pause, the first ticket that must wait for its end. Otherwise NULL.
  OUT o_barrier BIGINT)
SQL SECURITY INVOKER
body: BEGIN
  -- A proxy may copy session variables to another server, so they count only where they were set.
  -- Those who only release compare the first five.
  DECLARE v_session VARBINARY(512) DEFAULT CONCAT_WS('/',
    @@server_id, @@hostname, @@port, CONNECTION_ID(), @@global.read_only, /*!80000 @@server_uuid, */ UUID_SHORT() >> 24,
    @@global.innodb_read_only, @@global.innodb_flush_log_at_trx_commit, @@global.sync_binlog);
  DECLARE v_facts BLOB;
  DECLARE v_new, v_chosen BOOLEAN;
  -- Naming mylock_claim keeps a dump from replacing it before this transaction ends. It reads no row.
  SELECT s.ticket_floor, CONCAT_WS('/', v_session, @mylock_server, s.server, s.node, s.checked_at, s.started,
    s.durable, s.tables_created, s.orphans, s.pause_until, s.returned_at, s.galera_node, t.CREATE_TIME)
  INTO o_lowest, v_facts FROM mylock_settings AS s, information_schema.TABLES AS t
  WHERE s.id = 1 AND t.TABLE_SCHEMA = DATABASE() AND t.TABLE_NAME = 'mylock_claim'
    AND NOT EXISTS (SELECT 1 FROM mylock_claim WHERE FALSE);
  -- All was well the last time, and nothing that it went by has changed.
  IF v_facts = @mylock_facts THEN LEAVE body; END IF;

  SET v_new = COALESCE(CONCAT(v_session, @mylock_server) <> @mylock_session, TRUE);
  IF v_new THEN
    CALL mylock_internal_describe_server();
    SET @mylock_session = CONCAT(v_session, @mylock_server);
  END IF;

  -- The settings describe one node exactly. Of a cluster's others they only say that all was well at
  -- checked_at. A table from that very second may be a dump's, unless they are an upgrade's, with no node.
  SELECT CASE
      -- Earlier clients write 'galera:' for a server with no cluster, and record some nodes as single servers.
      WHEN IF(s.server = 'galera:', s.node NOT IN ('', @mylock_node), s.server NOT IN (@mylock_server, @mylock_node)) THEN 'moved'
      WHEN v_new AND @mylock_server LIKE 'galera:%' THEN 'unsynced'
      WHEN IF(s.node = @mylock_node, s.started <> @mylock_started AND NOT s.durable,
        @mylock_started >= s.checked_at AND NOT (s.durable AND @mylock_durable)) THEN 'restarted'
      WHEN (SELECT IF(s.node = @mylock_node, t.CREATE_TIME <> FROM_UNIXTIME(s.tables_created),
          t.CREATE_TIME >= FROM_UNIXTIME(s.checked_at + (s.node = '')))
        FROM information_schema.TABLES AS t
        WHERE t.TABLE_SCHEMA = DATABASE() AND t.TABLE_NAME = 'mylock_claim') THEN 'reloaded'
      WHEN s.node = @mylock_node AND s.durable > @mylock_durable THEN 'weakened'
      WHEN s.server NOT IN (@mylock_server, 'galera:') OR s.node = '' OR s.node <> @mylock_node AND s.server = @mylock_node
        OR (s.node = @mylock_node AND (s.started <> @mylock_started OR s.durable <> @mylock_durable)) THEN 'harmless'
      WHEN s.orphans AND s.pause_until <= TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) THEN 'orphans'
      WHEN TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) - s.returned_at BETWEEN 0 AND 300000 THEN 'returned'
    END, s.ticket_floor,
    IF(s.pause_until > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), s.pause_from, NULL), s.galera_node = @mylock_node
  INTO o_change, o_lowest, o_barrier, v_chosen
  FROM mylock_settings AS s WHERE s.id = 1;
  SET @mylock_facts = IF(COALESCE(o_change, o_barrier) IS NULL, v_facts, NULL);
  -- Whether the clients use this Galera node, or have left it since this session began.
  SET @mylock_choice = IF(v_chosen, 'here', IF(v_new OR @mylock_choice IS NULL, NULL, 'left'));

  IF o_lowest IS NULL THEN
    CALL mylock_internal_fail(78, 'the schema is unfinished; run `mylock init` again');
  ELSEIF o_change = 'moved' THEN
    -- The server may have joined or left a cluster since it was described.
    SET @mylock_session = NULL;
  END IF;
END
