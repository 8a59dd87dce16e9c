-- Makes a look safe to act on. Without a binary log, a release shows before it is on disk, and a
-- crash can bring its claim back (G4). The caller commits after this.
CREATE PROCEDURE mylock_v1_secure_look(
  p_name VARBINARY(512), p_ticket BIGINT, p_granted BOOLEAN, INOUT o_summary VARCHAR(100) CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_lease BIGINT;
  IF NOT (@@global.log_bin AND @@session.sql_log_bin) AND @mylock_server NOT LIKE 'galera:%' THEN
    IF p_granted THEN
      -- The commit of any write waits for all earlier ones to reach the disk.
      SELECT MAX(lease_id) INTO v_lease FROM mylock_claim WHERE name = p_name AND ticket = p_ticket;
      UPDATE mylock_lease SET expires_at = expires_at + 1 WHERE id = v_lease AND ttl IS NOT NULL;
      IF ROW_COUNT() <> 1 THEN
        SET o_summary = NULL;
      END IF;
    ELSE
      -- The client would never again look below the first ticket.
      SET o_summary = JSON_REPLACE(o_summary, '$[2]', NULL);
    END IF;
  END IF;
END
