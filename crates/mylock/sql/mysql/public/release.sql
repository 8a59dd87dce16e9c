-- Ends a detached lock. Returns whether the token still held it.
CREATE PROCEDURE mylock_release(name LONGTEXT CHARACTER SET utf8mb4, token BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_done BOOLEAN;
  CALL mylock_v1_check_claim(name, token);
  CALL mylock_v1_enter();
  CALL mylock_v1_amend('release', name, token, NULL, NULL, v_done);
  SELECT v_done + 0 AS ok;
END
