-- Starts a protocol transaction, after recording a failover if there has been one.
CREATE PROCEDURE mylock_v1_start(OUT o_ticket_floor BIGINT, OUT o_barrier BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_moved BOOLEAN;
  DECLARE v_first BOOLEAN DEFAULT @mylock_server IS NULL;
  REPEAT
    -- Every read must see the newest commits, and nothing may lock a gap.
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    START TRANSACTION;
    CALL mylock_v1_inspect(v_moved, o_ticket_floor, o_barrier);
    IF v_moved THEN
      CALL mylock_v1_refuse_replica();
      SELECT server <> @mylock_server INTO v_moved FROM mylock_settings WHERE id = 1 FOR UPDATE;
      IF v_moved THEN
        CALL mylock_v1_pause();
      END IF;
      COMMIT AND NO CHAIN NO RELEASE;
      SET v_moved = TRUE;
    ELSEIF v_first AND @mylock_server LIKE 'galera:%' THEN
      -- A node catches up only at the start of a transaction, and has just been told to.
      COMMIT AND NO CHAIN NO RELEASE;
      SET v_moved = TRUE, v_first = FALSE;
    END IF;
  UNTIL NOT v_moved END REPEAT;
END
