-- Refuses a bad name or token.
CREATE PROCEDURE mylock_internal_check_claim(p_name LONGTEXT CHARACTER SET utf8mb4, p_token BIGINT)
SQL SECURITY INVOKER
BEGIN
  IF COALESCE(LENGTH(p_name), 0) NOT BETWEEN 1 AND 512 THEN
    CALL mylock_internal_fail(64, 'a name must be 1 to 512 bytes of UTF-8, and not NULL');
  ELSEIF p_token IS NULL THEN
    CALL mylock_internal_fail(64, 'the token is NULL; a busy lock gives no token');
  END IF;
END
