-- Starts a protocol transaction, after recording whatever has happened to the server.
CREATE PROCEDURE mylock_internal_start(
  -- Whether it may grant. After a restart that waits a moment, for holders to show what they have seen.
  p_grants BOOLEAN,
  OUT o_lowest BIGINT, OUT o_barrier BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_change VARCHAR(16) CHARACTER SET ascii;
  attempts: LOOP
    -- Every read must see the newest commits, and nothing may lock a gap.
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    START TRANSACTION;
    CALL mylock_internal_examine(v_change, o_lowest, o_barrier);
    IF v_change IS NULL OR v_change = 'returned' AND NOT p_grants THEN LEAVE attempts; END IF;
    IF v_change NOT IN ('unsynced', 'returned') THEN
      -- Another caller may have recorded it meanwhile.
      SELECT ticket_floor INTO o_lowest FROM mylock_settings WHERE id = 1 FOR UPDATE;
      CALL mylock_internal_examine(v_change, o_lowest, o_barrier);
    END IF;
    IF v_change = 'moved' THEN
      CALL mylock_internal_refuse_replica();
    END IF;
    IF v_change NOT IN ('unsynced', 'returned') THEN
      CALL mylock_internal_record(v_change);
    END IF;
    COMMIT AND NO CHAIN NO RELEASE;
    -- With the stock flush interval, the caller that finds a weakened server sits its short pause out.
    DO SLEEP(CASE v_change WHEN 'weakened' THEN 2.1 WHEN 'returned' THEN 0.02 ELSE 0 END);
  END LOOP;
END
