-- Refuses a bad name, holder, TTL or wait.
CREATE PROCEDURE mylock_internal_check_request(
  p_name LONGTEXT CHARACTER SET utf8mb4, p_holder LONGTEXT CHARACTER SET utf8mb4,
  p_ttl_seconds DOUBLE, p_wait_seconds DOUBLE)
SQL SECURITY INVOKER
BEGIN
  CALL mylock_internal_check_claim(p_name, 0);
  IF COALESCE(CHAR_LENGTH(p_holder), 0) NOT BETWEEN 1 AND 255 THEN
    CALL mylock_internal_fail(64, 'a holder must be 1 to 255 characters, and not NULL');
  ELSEIF NOT COALESCE(p_ttl_seconds = -1 OR p_ttl_seconds BETWEEN 0.001 AND 315360000, FALSE) THEN
    CALL mylock_internal_fail(64, 'ttl_seconds must be from 0.001 to 315360000 (ten years), or -1 for no expiry');
  ELSEIF NOT COALESCE(p_wait_seconds BETWEEN 0 AND 86400, FALSE) THEN
    CALL mylock_internal_fail(64, 'wait_seconds must be from 0 to 86400 (a day)');
  ELSEIF p_ttl_seconds = -1 AND p_wait_seconds > 0 THEN
    CALL mylock_internal_fail(64, 'a lock with no expiry needs a wait of 0, since its caller might leave while it waits');
  END IF;
END
