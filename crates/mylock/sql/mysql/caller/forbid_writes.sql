-- Rolls the caller's transaction back, and opens one in which it cannot write: many clients go on
-- after an error (G4). The savepoint tells mylock_internal_enter that it may end this one.
CREATE PROCEDURE mylock_internal_forbid_writes()
SQL SECURITY INVOKER
BEGIN
  -- An XA transaction can be ended only by its id, or with its connection.
  DECLARE EXIT HANDLER FOR 1399 KILL CONNECTION_ID();
  ROLLBACK AND NO CHAIN NO RELEASE;
  START TRANSACTION READ ONLY;
  SAVEPOINT mylock_refused;
END
