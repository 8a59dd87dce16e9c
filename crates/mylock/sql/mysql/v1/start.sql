-- Starts a protocol transaction, after recording whatever has happened to the server.
CREATE PROCEDURE mylock_v1_start(OUT o_ticket_floor BIGINT, OUT o_barrier BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_change VARCHAR(16) CHARACTER SET ascii;
  attempts: LOOP
    -- Every read must see the newest commits, and nothing may lock a gap.
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    START TRANSACTION;
    CALL mylock_v1_examine(v_change, o_ticket_floor, o_barrier);
    IF v_change IS NULL THEN LEAVE attempts; END IF;
    IF v_change <> 'unsynced' THEN
      -- Another caller may have recorded it meanwhile.
      SELECT ticket_floor INTO o_ticket_floor FROM mylock_settings WHERE id = 1 FOR UPDATE;
      CALL mylock_v1_examine(v_change, o_ticket_floor, o_barrier);
    END IF;
    IF v_change = 'moved' THEN
      CALL mylock_v1_refuse_replica();
    END IF;
    IF v_change <> 'unsynced' THEN
      CALL mylock_v1_record(v_change);
    END IF;
    COMMIT AND NO CHAIN NO RELEASE;
    IF v_change = 'weakened' THEN
      -- With the stock flush interval, this caller sits the short pause out and sees no error.
      DO SLEEP(2.1);
    END IF;
  END LOOP;
END
