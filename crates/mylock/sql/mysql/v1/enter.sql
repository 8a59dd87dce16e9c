-- Refuses a caller with an open transaction, and leaves that as it was.
CREATE PROCEDURE mylock_v1_enter()
SQL SECURITY INVOKER
BEGIN
  -- This is the one statement that both servers refuse inside a transaction.
  DECLARE EXIT HANDLER FOR 1568
    CALL mylock_v1_fail(64, 'a transaction is open; commit or roll back first, or use another connection');
  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  -- Otherwise the level would apply to the caller's next transaction.
  ROLLBACK AND NO CHAIN NO RELEASE;
END
