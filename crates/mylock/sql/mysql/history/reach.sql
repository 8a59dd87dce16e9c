-- Takes the table locks that recording needs, or fails, before the transaction has locked any row.
CREATE PROCEDURE mylock_internal_reach_history()
SQL SECURITY INVOKER
BEGIN
  /*M! SET STATEMENT lock_wait_timeout = 0 FOR */ DELETE FROM mylock_job WHERE name = '' AND FALSE;
  /*M! SET STATEMENT lock_wait_timeout = 0 FOR */ DELETE FROM mylock_run WHERE name = '' AND FALSE;
END
