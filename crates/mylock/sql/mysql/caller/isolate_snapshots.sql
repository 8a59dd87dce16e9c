-- Sets the session's innodb_snapshot_isolation, which is on by default from MariaDB 11.6.
CREATE PROCEDURE mylock_internal_isolate_snapshots(p_on BOOLEAN, OUT p_was_on BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  -- Early releases of 10.11 lack the variable. Named in plain SQL, it would fail the installation there.
  DECLARE EXIT HANDLER FOR 1193 SET p_was_on = FALSE;
  /*M! EXECUTE IMMEDIATE 'SET @mylock_isolated = @@innodb_snapshot_isolation' */ /*!80000 SET @mylock_isolated = FALSE */;
  SET p_was_on = @mylock_isolated;
  IF p_was_on <> p_on THEN
    /*M! EXECUTE IMMEDIATE 'SET innodb_snapshot_isolation = ?' USING p_on */ /*!80000 DO 0 */;
  END IF;
END
