-- Gives the runs that this session has cleared the time at which they expired.
CREATE PROCEDURE mylock_internal_write_expiries()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_expired LONGTEXT CHARACTER SET utf8mb4 DEFAULT CONCAT('[', @mylock_expired, ']');
  SET @mylock_expired = NULL;
  UPDATE JSON_TABLE(v_expired, '$[*]' COLUMNS (
    hex VARCHAR(1024) CHARACTER SET ascii PATH '$[0]', token BIGINT PATH '$[1]', expires_at BIGINT PATH '$[2]')) AS j
  STRAIGHT_JOIN mylock_run AS r FORCE INDEX (PRIMARY) ON r.name = UNHEX(j.hex) AND r.ticket = j.token
  SET r.ended_at = j.expires_at WHERE r.outcome IS NULL;
END
