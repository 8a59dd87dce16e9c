-- Takes an exclusive lock for an SQL caller, waiting until p_deadline. o_token is NULL if busy.
CREATE PROCEDURE mylock_internal_take(
  p_name VARBINARY(512), p_holder VARCHAR(255) CHARACTER SET utf8mb4,
  p_kind VARCHAR(16) CHARACTER SET ascii, p_ttl BIGINT, p_deadline BIGINT,
  OUT o_token BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_lease, v_token, v_now BIGINT;
  DECLARE v_ahead, v_was_ahead, v_most_ahead BIGINT DEFAULT 1;
  DECLARE v_began_at, v_moved_at BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_state VARCHAR(16) CHARACTER SET ascii DEFAULT 'waiting';
  DECLARE v_conflicts, v_killed INT DEFAULT 0;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  -- Before the lock is taken, so that this uses up none of its time.
  IF (v_began_at < @mylock_sweep_at AND @mylock_swept = CAST(DATABASE() AS BINARY)) IS NOT TRUE THEN
    CALL mylock_internal_tidy();
  END IF;

  WHILE v_state = 'waiting' DO
    SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
    BEGIN
      DECLARE EXIT HANDLER FOR 1213, 1205 BEGIN ROLLBACK AND NO CHAIN NO RELEASE; SET v_conflicts = v_conflicts + 1; END;
      CALL mylock_internal_take_step(p_name, p_holder, p_kind, p_ttl, v_now >= p_deadline, v_lease, v_token, v_ahead, v_state);
      SET v_conflicts = 0;
    END;
    IF v_conflicts > 20 THEN
      CALL mylock_internal_fail(69, 'the lock tables are blocked by another transaction; try again');
    ELSEIF v_state = 'waiting' THEN
      IF v_ahead <> v_was_ahead THEN
        SET v_was_ahead = v_ahead, v_most_ahead = GREATEST(v_most_ahead, v_ahead), v_moved_at = v_now;
      END IF;
      -- Needless looks slow the holder down, so sleep longer when far back or in a slow queue. But only for a
      -- part of the wait so far, or one waiter's oversleeping makes those behind it oversleep by more.
      -- DO SLEEP would survive KILL QUERY.
      SET v_killed = SLEEP(GREATEST(0, LEAST(p_deadline - v_now, 40000 * v_ahead, 250000,
        1000 * v_ahead + GREATEST(0, (v_now - v_began_at) * (v_ahead - 1) DIV (2 * v_most_ahead) + (v_now - v_moved_at) DIV 4))) / 1e6);
      IF v_killed THEN
        CALL mylock_internal_fail(69, 'the wait was interrupted');
      END IF;
    END IF;
  END WHILE;

  IF v_state = 'paused' THEN
    CALL mylock_internal_fail(69, 'no lock is granted during the pause after a failover, crash or restore; try again when it is over');
  ELSEIF v_state = 'broken' THEN
    CALL mylock_internal_fail(76, 'the claim was broken while it waited');
  END IF;
  SET o_token = IF(v_state = 'granted', v_token, NULL);
END
