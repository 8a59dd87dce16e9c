-- Takes the table locks that recording needs, or fails, before the transaction has locked any row.
CREATE PROCEDURE mylock_internal_reach_history()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_loading BOOLEAN;
  /*M! SET STATEMENT lock_wait_timeout = 0 FOR */ DELETE FROM mylock_job WHERE name = '' AND FALSE;
  /*M! SET STATEMENT lock_wait_timeout = 0 FOR */ DELETE FROM mylock_run WHERE name = '' AND FALSE;
  -- A dump creates a table, and only then locks it. A row written in between can clash with one of the dump's, which
  -- ends the load. The pause has begun by then, with an earlier table.
  SELECT MAX(pause_until) > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) - 3600000000 INTO v_loading FROM mylock_settings WHERE id = 1;
  IF v_loading THEN
    SELECT MAX(CREATE_TIME BETWEEN NOW() - INTERVAL 3 SECOND AND NOW()) INTO v_loading FROM information_schema.TABLES
    WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME IN ('mylock_job', 'mylock_run');
    IF v_loading THEN CALL mylock_internal_fail(69, 'a dump is being loaded'); END IF;
  END IF;
END
