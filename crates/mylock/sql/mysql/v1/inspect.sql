-- Refuses a server that must not grant, and reads the settings. It writes nothing.
CREATE PROCEDURE mylock_v1_inspect(
  -- Whether the settings name another server: a failover that nobody has recorded yet.
  OUT o_moved BOOLEAN,
  OUT o_ticket_floor BIGINT,
  -- During a failover pause, the first ticket that must wait for its end. Otherwise NULL.
  OUT o_barrier BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_server VARBINARY(512);
  -- Root writes straight through read_only, so the server's own refusal is not enough.
  IF CAST(@@global.read_only AS CHAR) NOT IN ('0', 'OFF') THEN
    CALL mylock_v1_fail(69, 'this server is read-only; connect to the primary');
  END IF;
  SELECT server, ticket_floor,
    IF(pause_until > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), pause_from, NULL)
  INTO v_server, o_ticket_floor, o_barrier
  FROM mylock_settings WHERE id = 1;
  IF v_server IS NULL THEN
    CALL mylock_v1_fail(78, 'the schema is unfinished; run `mylock init` again');
  END IF;
  IF NOT v_server <=> @mylock_server THEN
    CALL mylock_v1_identify(v_server);
  END IF;
  SET o_moved = NOT v_server <=> @mylock_server;
END
