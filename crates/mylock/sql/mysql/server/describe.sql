-- What the Rust client needs to choose among hosts. It writes nothing, and answers on a replica too.
CREATE PROCEDURE mylock_internal_describe()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_change VARCHAR(16) CHARACTER SET ascii;
  DECLARE v_unused BIGINT;
  DECLARE v_refusal VARCHAR(128) CHARACTER SET utf8mb4;
  BEGIN
    DECLARE EXIT HANDLER FOR 30069 GET DIAGNOSTICS CONDITION 1 v_refusal = MESSAGE_TEXT;
    CALL mylock_internal_examine(v_change, v_unused, v_unused);
    IF v_change = 'moved' THEN
      CALL mylock_internal_refuse_replica();
    END IF;
  END;
  SELECT VERSION(), DATABASE(), CAST(@@global.read_only AS CHAR) NOT IN ('0', 'OFF') OR @@global.innodb_read_only,
    @@global.log_bin AND @@global.binlog_format = 'STATEMENT', @@max_allowed_packet,
    v_refusal AS refusal, v_change <=> 'moved' AS moved, COALESCE(@mylock_server LIKE 'galera:%', FALSE) AS galera,
    @mylock_node AS this_node, mylock_settings.*,
    pause_until - TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) AS pause_left
  FROM mylock_settings WHERE id = 1;
END
