-- The history's part of a sweep, in a transaction of its own. An account without the history's grants skips it.
CREATE PROCEDURE mylock_internal_sweep_history(OUT o_more BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_deleted INT;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION ROLLBACK AND NO CHAIN NO RELEASE;
  SET o_more = FALSE;
  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  START TRANSACTION;
  CALL mylock_internal_reach_history();
  CALL mylock_internal_trim(256, v_deleted);
  COMMIT AND NO CHAIN NO RELEASE;
  SET o_more = v_deleted >= 256;
END
