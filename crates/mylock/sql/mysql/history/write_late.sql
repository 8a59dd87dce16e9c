-- mylock_internal_write_runs in a transaction of its own, after the call that it could not ride in.
CREATE PROCEDURE mylock_internal_write_late(
  p_lease BIGINT, p_joins JSON, p_records JSON, p_alone BLOB, p_rows LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE EXIT HANDLER FOR SQLEXCEPTION ROLLBACK AND NO CHAIN NO RELEASE;
  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  START TRANSACTION;
  CALL mylock_internal_reach_history();
  CALL mylock_internal_write_runs(p_lease, p_joins, p_records, p_alone, p_rows);
  COMMIT AND NO CHAIN NO RELEASE;
END
