-- Whether a call could record now. It tries the writes and takes them back, so that any wait for the history
-- comes while no row of the locks is held. MariaDB waits for a quarter of a second, and MySQL for its least, a second.
CREATE PROCEDURE mylock_internal_rehearse(p_items JSON, OUT o_free BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_until, v_unused BIGINT;
  DECLARE v_error INT;
  REPEAT
    -- A dump that holds up the locks too is no reason to leave a run out.
    CALL mylock_internal_start_writing(v_unused, v_unused);
    SET v_error = NULL, v_until = COALESCE(v_until, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + 250000);
    BEGIN
      DECLARE EXIT HANDLER FOR SQLEXCEPTION GET DIAGNOSTICS CONDITION 1 v_error = MYSQL_ERRNO;
      CALL mylock_internal_reach_history();
      -- A join's row will come after all of its name's, as this one does.
      /*M! SET STATEMENT innodb_lock_wait_timeout = 0 FOR */
      INSERT INTO mylock_run (name, ticket, lease_id, claim_id, holder, granted_at, ended_at)
      SELECT UNHEX(j.hex), COALESCE(j.token, (1 << 62) + CONNECTION_ID()), 0, 0, '', v_until, 0
      FROM JSON_TABLE(p_items, '$[*]' COLUMNS (hex VARCHAR(1024) CHARACTER SET ascii PATH '$.name', token BIGINT PATH '$.token')) AS j
      ON DUPLICATE KEY UPDATE claim_id = claim_id;
      /*M! SET STATEMENT innodb_lock_wait_timeout = 0 FOR */
      INSERT INTO mylock_job (name, first_ticket, repeats, used_at)
      SELECT UNHEX(j.hex), 0, FALSE, v_until
      FROM JSON_TABLE(p_items, '$[*]' COLUMNS (hex VARCHAR(1024) CHARACTER SET ascii PATH '$.name')) AS j ORDER BY 1
      ON DUPLICATE KEY UPDATE repeats = TRUE, used_at = v_until;
    END;
    ROLLBACK AND NO CHAIN NO RELEASE;
    IF v_error IN (1205, 1213) THEN DO SLEEP(0.002 + RAND() / 100); END IF;
  UNTIL COALESCE(v_error, 0) NOT IN (1205, 1213) OR TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) > v_until END REPEAT;
  SET o_free = v_error IS NULL;
  IF v_error = 1205 THEN
    SET @mylock_record_at = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + 3000000;
  END IF;
END
