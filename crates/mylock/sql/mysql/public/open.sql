-- Opens a client's lease, for ttl_seconds or the installation's max_ttl if that is less. With a
-- ttl_seconds of 0 it opens none, and only shows the server what the client has seen.
CREATE PROCEDURE mylock_open(holder LONGTEXT CHARACTER SET utf8mb4, ttl_seconds DOUBLE, seen LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_lowest, v_barrier, v_lease, v_ttl, v_max_ttl, v_revision BIGINT;
  DECLARE v_installation VARCHAR(64) CHARACTER SET ascii;
  DECLARE v_other_node VARBINARY(512);
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  CALL mylock_internal_check_request('any', holder, 1, 0);
  IF NOT COALESCE(ttl_seconds = 0 OR ttl_seconds BETWEEN 1 AND 86400, FALSE) THEN
    CALL mylock_internal_fail(64, 'ttl_seconds must be from 1 to 86400 (a day), or 0 to open no lease');
  END IF;
  CALL mylock_internal_enter();
  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
    IF seen IS NOT NULL THEN
      CALL mylock_internal_compare_seen(seen);
    END IF;
    IF ttl_seconds = 0 THEN
      CALL mylock_internal_start_reading();
    ELSE
      CALL mylock_internal_start(TRUE, v_lowest, v_barrier);
      -- The share lock makes a longer lease commit before max_ttl can be lowered.
      SELECT LEAST(ROUND(ttl_seconds * 1e6), max_ttl) INTO v_ttl FROM mylock_settings WHERE id = 1 LOCK IN SHARE MODE;
      CALL mylock_internal_new_lease('lease', holder, v_ttl, v_lease);
    END IF;
    SELECT installation, revision, max_ttl, IF(@mylock_server LIKE 'galera:%' AND galera_node <> @mylock_node, galera_node, NULL)
    INTO v_installation, v_revision, v_max_ttl, v_other_node FROM mylock_settings WHERE id = 1;
    -- If nothing has expired, a short-lived client never sweeps.
    SELECT COALESCE(v_ttl, @mylock_ttl), LEAST(MIN(expires_at), TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + 1000000)
    INTO @mylock_ttl, @mylock_sweep_at FROM mylock_lease;
    COMMIT AND NO CHAIN NO RELEASE;
  END;
  SELECT CAST(v_lease AS CHAR) AS lease, v_ttl DIV 1000 AS ttl_ms, (v_ttl - v_ttl DIV 10) DIV 1000 AS ms,
    v_installation AS installation, v_revision AS revision, v_max_ttl DIV 1000 AS max_ttl_ms,
    v_other_node IS NOT NULL AS elsewhere,
    -- For the client to send: procedures whose writes conflict between nodes can hang a cluster.
    CONCAT('UPDATE `', REPLACE(DATABASE(), '`', '``'), '`.mylock_settings SET galera_node = X''', HEX(@mylock_node),
      ''' WHERE id = 1 AND galera_node = X''', HEX(v_other_node), '''') AS choose;
END
