-- Makes a detached lock last for ttl_seconds from now. Returns whether the token holds it.
CREATE PROCEDURE mylock_renew(name LONGTEXT CHARACTER SET utf8mb4, token BIGINT, ttl_seconds DOUBLE)
SQL SECURITY INVOKER
BEGIN
  GET DIAGNOSTICS @mylock_warnings = NUMBER;
  GET DIAGNOSTICS CONDITION @mylock_warnings @mylock_warning = MYSQL_ERRNO, @mylock_message = MESSAGE_TEXT;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  IF @mylock_warnings THEN CALL mylock_internal_check_text(name, ''); END IF;
  BEGIN
    DECLARE v_done BOOLEAN;
    CALL mylock_internal_check_claim(name, token);
    CALL mylock_internal_check_request(name, 'any', ttl_seconds, 0);
    CALL mylock_internal_enter();
    CALL mylock_internal_amend('renew', name, token, ROUND(NULLIF(ttl_seconds, -1) * 1e6), NULL, NULL, v_done);
    SELECT v_done + 0 AS ok;
  END;
END
