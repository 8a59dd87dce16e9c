-- Tries to take a lock that never expires.
CREATE PROCEDURE acquire_lock(
  IN name VARCHAR(128) CHARACTER SET utf8mb4, IN holder VARCHAR(128) CHARACTER SET utf8mb4, OUT success TINYINT)
SQL SECURITY INVOKER
BEGIN
  GET DIAGNOSTICS @mylock_warnings = NUMBER;
  GET DIAGNOSTICS CONDITION @mylock_warnings @mylock_warning = MYSQL_ERRNO, @mylock_message = MESSAGE_TEXT;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  IF @mylock_warnings THEN CALL mylock_internal_check_text(name, holder); END IF;
  BEGIN
    DECLARE v_token BIGINT;
    CALL mylock_internal_check_request(name, holder, -1, 0);
    CALL mylock_internal_enter();
    CALL mylock_internal_take(name, holder, 'detached', NULL, 0, v_token);
    SET success = v_token IS NOT NULL;
  END;
END
