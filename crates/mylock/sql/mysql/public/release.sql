-- Ends a detached lock. Returns whether the token still held it.
CREATE PROCEDURE mylock_release(name LONGTEXT CHARACTER SET utf8mb4, token BIGINT)
SQL SECURITY INVOKER
BEGIN
  GET DIAGNOSTICS @mylock_warnings = NUMBER;
  GET DIAGNOSTICS CONDITION @mylock_warnings @mylock_warning = MYSQL_ERRNO, @mylock_message = MESSAGE_TEXT;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  IF @mylock_warnings THEN CALL mylock_internal_check_text(name, ''); END IF;
  BEGIN
    DECLARE v_done BOOLEAN;
    CALL mylock_internal_check_claim(name, token);
    CALL mylock_internal_enter();
    CALL mylock_internal_release_plainly(name, token, v_done);
    IF v_done IS NULL THEN CALL mylock_internal_amend('release', name, token, NULL, NULL, NULL, v_done); END IF;
    SELECT v_done + 0 AS ok;
  END;
END
