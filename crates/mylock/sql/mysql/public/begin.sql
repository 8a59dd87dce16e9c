-- Takes a lock, and leaves open a transaction that holds it until it ends. Returns the token, or
-- NULL with no transaction if the lock is busy.
CREATE PROCEDURE mylock_begin(
  name LONGTEXT CHARACTER SET utf8mb4, holder LONGTEXT CHARACTER SET utf8mb4, wait_seconds DOUBLE)
SQL SECURITY INVOKER
BEGIN
  GET DIAGNOSTICS @mylock_warnings = NUMBER;
  GET DIAGNOSTICS CONDITION @mylock_warnings @mylock_warning = MYSQL_ERRNO, @mylock_message = MESSAGE_TEXT;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  IF @mylock_warnings THEN CALL mylock_internal_check_text(name, holder); END IF;
  BEGIN
    DECLARE v_name VARBINARY(512);
    DECLARE v_deadline, v_token BIGINT;
    DECLARE v_pinned BOOLEAN DEFAULT FALSE;
    CALL mylock_internal_check_request(name, holder, 1, wait_seconds);
    CALL mylock_internal_enter();
    -- Otherwise the driver does not know of the transaction: its pool hands that on, or its BEGIN ends it.
    IF @@session.autocommit THEN
      CALL mylock_internal_fail(64, 'mylock_begin needs autocommit off; turn it off first, and end with COMMIT or ROLLBACK');
    END IF;
    SET v_name = name,
      v_deadline = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + CAST(wait_seconds * 1e6 AS SIGNED);
    REPEAT
      -- The lease is so short that after a rollback it has expired.
      CALL mylock_internal_take(v_name, holder, 'transaction', 20000, v_deadline, v_token);
      IF v_token IS NOT NULL THEN
        BEGIN
          DECLARE EXIT HANDLER FOR 1020, 1213 ROLLBACK AND NO CHAIN NO RELEASE;
          DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
          START TRANSACTION;
          -- The uncommitted delete pins the claim, and the caller's commit frees it.
          DELETE FROM mylock_claim WHERE mylock_claim.name = v_name AND ticket = v_token;
          SET v_pinned = ROW_COUNT() = 1;
          IF NOT v_pinned THEN
            ROLLBACK AND NO CHAIN NO RELEASE;
          END IF;
        END;
        IF @mylock_no_get_lock IS NOT TRUE THEN
          DO RELEASE_LOCK(CONCAT('mylock:pin:', v_token));
        END IF;
      END IF;
    UNTIL v_pinned OR v_token IS NULL END REPEAT;
    SELECT v_token AS token;
  END;
END
