-- Takes any claim away, in a transaction of its own. Its row says whether the history lacks that.
CREATE PROCEDURE mylock_internal_break(
  p_name VARBINARY(512), p_token BIGINT, p_now BOOLEAN,
  p_by VARCHAR(255) CHARACTER SET utf8mb4, p_reason VARCHAR(1000) CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_lowest, v_barrier, v_lease, v_claim, v_deadline, v_unused BIGINT;
  DECLARE v_kind VARCHAR(16) CHARACTER SET ascii;
  DECLARE v_failures, v_error INT DEFAULT 0;
  DECLARE v_recording, v_done BOOLEAN DEFAULT FALSE;
  REPEAT
    BEGIN
      -- The history gets two tries, or one that has to wait. The lock matters more.
      DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
        GET DIAGNOSTICS CONDITION 1 v_error = MYSQL_ERRNO;
        ROLLBACK AND NO CHAIN NO RELEASE;
        IF NOT v_recording THEN RESIGNAL; END IF;
        SET v_failures = IF(v_error = 1205, 2, v_failures + 1), v_recording = FALSE;
      END;
      CALL mylock_internal_start_writing(v_lowest, v_barrier);
      IF v_failures < 2 THEN
        SET v_recording = TRUE;
        CALL mylock_internal_reach_history();
        SET v_recording = FALSE;
      END IF;
      CALL mylock_internal_lock_claim(p_name, p_token, v_lease, v_claim, v_kind, v_deadline, v_unused);
      -- Nobody runs under what is left of a minimum hold, so that need not run out.
      SET v_deadline = IF(p_now OR v_kind = 'min-hold', TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), v_deadline);
      IF v_lease IS NOT NULL AND v_deadline < 9223372036854775807 THEN
        -- The first who gives a reason stands.
        INSERT INTO mylock_break (lease_id, claim_id, deadline, broken_by, reason) VALUES (v_lease, v_claim, v_deadline, p_by, p_reason)
        ON DUPLICATE KEY UPDATE deadline = LEAST(deadline, v_deadline),
          broken_by = IF(broken_by IS NULL OR reason IS NULL AND p_reason IS NOT NULL, p_by, broken_by), reason = COALESCE(reason, p_reason);
        IF v_failures < 2 THEN
          SET v_recording = TRUE;
          CALL mylock_internal_write_break(p_name, p_token);
          CALL mylock_internal_trim(16, v_unused);
          SET v_recording = FALSE;
        END IF;
        UPDATE mylock_lease SET breaks = (SELECT COUNT(*) FROM mylock_break WHERE lease_id = v_lease),
          -- A lease with no other claim must not stay behind.
          expires_at = IF(kind = 'lease', expires_at, LEAST(expires_at, v_deadline))
        WHERE id = v_lease;
        IF v_barrier IS NULL OR p_now THEN
          CALL mylock_internal_clear(p_name, p_token - 1, p_token + 1, TRUE);
        END IF;
      ELSEIF v_lease IS NULL AND v_failures < 2 THEN
        SET v_recording = TRUE;
        CALL mylock_internal_write_break(p_name, p_token);
      END IF;
      COMMIT AND NO CHAIN NO RELEASE;
      SET v_done = TRUE;
    END;
  UNTIL v_done END REPEAT;
  SELECT v_failures = 2 AS unrecorded;
END
