-- Is there a claim below p_first, the lowest that plain reads show? Under READ UNCOMMITTED they
-- miss one that an open transaction has deleted, as mylock_begin does. A locking read does not.
CREATE PROCEDURE mylock_internal_find_uncommitted(p_name VARBINARY(512), p_first BIGINT, OUT o_found BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_tries INT DEFAULT 0;
  -- A row that is locked for only a moment is no holder's.
  DECLARE CONTINUE HANDLER FOR 1205, 3572 DO SLEEP(0.02);
  REPEAT
    /*M! SET STATEMENT innodb_lock_wait_timeout = 0 FOR */
    SELECT COUNT(*) > 0 INTO o_found FROM mylock_claim FORCE INDEX (PRIMARY)
    WHERE name = p_name AND ticket < p_first /*!80000 FOR SHARE NOWAIT */ /*M! LOCK IN SHARE MODE */;
    SET v_tries = v_tries + 1;
  UNTIL o_found IS NOT NULL OR v_tries = 25 END REPEAT;
  SET o_found = COALESCE(o_found, TRUE);
END
