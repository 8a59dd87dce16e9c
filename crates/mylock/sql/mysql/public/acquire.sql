-- Takes a detached lock. Returns its token, or NULL if it is busy.
CREATE PROCEDURE mylock_acquire(
  name LONGTEXT CHARACTER SET utf8mb4, holder LONGTEXT CHARACTER SET utf8mb4,
  ttl_seconds DOUBLE, wait_seconds DOUBLE)
SQL SECURITY INVOKER
BEGIN
  GET DIAGNOSTICS @mylock_warnings = NUMBER;
  GET DIAGNOSTICS CONDITION @mylock_warnings @mylock_warning = MYSQL_ERRNO, @mylock_message = MESSAGE_TEXT;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  IF @mylock_warnings THEN CALL mylock_internal_check_text(name, holder); END IF;
  BEGIN
    DECLARE v_token BIGINT;
    CALL mylock_internal_check_request(name, holder, ttl_seconds, wait_seconds);
    CALL mylock_internal_enter();
    CALL mylock_internal_take(name, holder, 'detached', ROUND(NULLIF(ttl_seconds, -1) * 1e6),
      TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + CAST(wait_seconds * 1e6 AS SIGNED), v_token);
    SELECT v_token AS token;
  END;
END
