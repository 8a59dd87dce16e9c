-- Releases a detached lock, if exactly this holder has it.
CREATE PROCEDURE release_lock(
  IN name VARCHAR(128) CHARACTER SET utf8mb4, IN holder VARCHAR(128) CHARACTER SET utf8mb4, OUT success TINYINT)
SQL SECURITY INVOKER
BEGIN
  GET DIAGNOSTICS @mylock_warnings = NUMBER;
  GET DIAGNOSTICS CONDITION @mylock_warnings @mylock_warning = MYSQL_ERRNO, @mylock_message = MESSAGE_TEXT;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  IF @mylock_warnings THEN CALL mylock_internal_check_text(name, holder); END IF;
  BEGIN
    DECLARE v_name VARBINARY(512) DEFAULT name;
    DECLARE v_holder VARBINARY(512) DEFAULT holder;
    DECLARE v_lowest, v_barrier, v_token BIGINT;
    CALL mylock_internal_check_request(name, holder, -1, 0);
    CALL mylock_internal_enter();
    BEGIN
      DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
      CALL mylock_internal_start(FALSE, v_lowest, v_barrier);
      SELECT MIN(c.ticket) INTO v_token FROM mylock_claim AS c JOIN mylock_lease AS l ON l.id = c.lease_id
      WHERE c.name = v_name AND l.kind = 'detached' AND CAST(l.holder AS BINARY) = v_holder;
      COMMIT AND NO CHAIN NO RELEASE;
    END;
    CALL mylock_internal_amend('release', v_name, v_token, NULL, NULL, NULL, success);
  END;
END
