-- Call this first in a transaction. The lock cannot then pass on until the transaction ends.
-- Unless the token holds the lock, it rolls back, forbids further writes and raises an error.
CREATE PROCEDURE mylock_fence(name LONGTEXT CHARACTER SET utf8mb4, token BIGINT)
SQL SECURITY INVOKER
BEGIN
  GET DIAGNOSTICS @mylock_warnings = NUMBER;
  GET DIAGNOSTICS CONDITION @mylock_warnings @mylock_warning = MYSQL_ERRNO, @mylock_message = MESSAGE_TEXT;
  BEGIN
    DECLARE v_worked BOOLEAN;
    -- A bad argument, such as the NULL of a busy lock, must not let the writes through either.
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
      BEGIN
        -- There is no transaction.
        DECLARE EXIT HANDLER FOR 1305 BEGIN END;
        CALL mylock_internal_has_worked(v_worked);
        IF NOT v_worked THEN CALL mylock_internal_forbid_writes(); END IF;
      END;
      RESIGNAL;
    END;
    IF @mylock_warnings THEN CALL mylock_internal_check_text(name, ''); END IF;
    CALL mylock_internal_check_claim(name, token);
  END;
  CALL mylock_internal_fence(CONCAT('[{"name":"', HEX(name), '","token":', token, '}]'), TRUE);
END
