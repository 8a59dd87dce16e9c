-- Deletes up to p_most runs, and as many names, that are older than keep_history. It waits for no row.
CREATE PROCEDURE mylock_internal_trim(p_most INT, OUT o_deleted INT)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_before, v_token, v_free BIGINT;
  DECLARE v_name VARBINARY(512);
  -- A plain read: a locking one would also lock the first row that is kept. A name has no token.
  DECLARE v_old CURSOR FOR
    (SELECT r.name, r.ticket FROM mylock_run AS r FORCE INDEX (by_time)
      WHERE r.granted_at < v_before AND r.ended_at < v_before
        AND (SELECT 1 FROM mylock_claim AS c WHERE c.name = r.name AND c.ticket = r.ticket) IS NULL
      ORDER BY r.granted_at LIMIT p_most)
    UNION ALL
    (SELECT j.name, NULL FROM mylock_job AS j FORCE INDEX (by_use)
      WHERE j.repeats IN (0, 1) AND j.used_at < v_before
        AND (SELECT 1 FROM mylock_claim AS c WHERE c.name = j.name LIMIT 1) IS NULL
      LIMIT p_most);
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  SET o_deleted = 0;
  -- First, since a run is kept from its end.
  IF @mylock_expired IS NOT NULL THEN CALL mylock_internal_write_expiries(); END IF;
  SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) - keep_history INTO v_before FROM mylock_settings WHERE id = 1;
  OPEN v_old;
  LOOP
    SET v_name = NULL;
    FETCH v_old INTO v_name, v_token;
    IF v_name IS NULL THEN
      LEAVE body;
    ELSEIF v_token IS NULL THEN
      SELECT COUNT(*) INTO v_free FROM mylock_job FORCE INDEX (PRIMARY) WHERE name = v_name AND used_at < v_before FOR UPDATE SKIP LOCKED;
      IF v_free THEN DELETE FROM mylock_job WHERE name = v_name; END IF;
    ELSE
      SELECT COUNT(*) INTO v_free FROM mylock_run FORCE INDEX (PRIMARY) WHERE name = v_name AND ticket = v_token FOR UPDATE SKIP LOCKED;
      IF v_free THEN DELETE FROM mylock_run WHERE name = v_name AND ticket = v_token; END IF;
    END IF;
    SET o_deleted = o_deleted + v_free;
  END LOOP;
END
