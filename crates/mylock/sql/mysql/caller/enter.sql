-- Refuses a caller with an open transaction or a stopped clock, and leaves its session as it was.
CREATE PROCEDURE mylock_internal_enter()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_then DATETIME(6) DEFAULT UTC_TIMESTAMP(6);
  BEGIN
    DECLARE EXIT HANDLER FOR 1568 BEGIN
      DECLARE EXIT HANDLER FOR 1305
        CALL mylock_internal_fail(64, 'a transaction is open; commit or roll back first, or use another connection');
      -- The transaction that a refused fence leaves has nothing in it to keep.
      RELEASE SAVEPOINT mylock_refused;
    END;
    -- This is the one statement that both servers refuse inside a transaction.
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  END;
  -- Otherwise the level would apply to the caller's next transaction.
  ROLLBACK AND NO CHAIN NO RELEASE;
  -- By a false time, live locks would be cleared as expired. The sleep allows for a coarse clock.
  IF UTC_TIMESTAMP(6) = v_then THEN
    DO SLEEP(0.05);
    IF UTC_TIMESTAMP(6) = v_then THEN
      CALL mylock_internal_fail(64, 'this session''s clock is stopped; run SET timestamp = DEFAULT');
    END IF;
  END IF;
END
