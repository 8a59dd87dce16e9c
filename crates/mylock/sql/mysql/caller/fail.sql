-- Raises error 30000 + p_code, where p_code is the command line's exit code.
CREATE PROCEDURE mylock_internal_fail(p_code INT, p_reason VARCHAR(120) CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_number INT DEFAULT 30000 + p_code;
  DECLARE v_message VARCHAR(128) CHARACTER SET utf8mb4 DEFAULT CONCAT('mylock: ', p_reason);
  SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = v_number, MESSAGE_TEXT = v_message;
END
