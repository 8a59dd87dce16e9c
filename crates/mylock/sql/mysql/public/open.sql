-- Opens a client's lease, for ttl_seconds or the installation's max_ttl if that is less. With a
-- ttl_seconds of 0 it opens none, and only shows the server what the client has seen.
CREATE PROCEDURE mylock_open(holder LONGTEXT CHARACTER SET utf8mb4, ttl_seconds DOUBLE, seen LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_lowest, v_barrier, v_lease, v_ttl, v_max_ttl, v_revision BIGINT;
  DECLARE v_installation VARCHAR(64) CHARACTER SET ascii;
  IF NOT @@session.autocommit THEN CALL mylock_internal_refuse_savepoint(); END IF;
  CALL mylock_internal_check_request('any', holder, 1, 0);
  IF NOT COALESCE(ttl_seconds = 0 OR ttl_seconds BETWEEN 1 AND 86400, FALSE) THEN
    CALL mylock_internal_fail(64, 'ttl_seconds must be from 1 to 86400 (a day), or 0 to open no lease');
  END IF;
  CALL mylock_internal_enter();
  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
    IF seen IS NOT NULL THEN
      CALL mylock_internal_compare_seen(seen);
    END IF;
    CALL mylock_internal_start(ttl_seconds > 0, v_lowest, v_barrier);
    -- The share lock makes a longer lease commit before max_ttl can be lowered.
    SELECT installation, revision, max_ttl, LEAST(ROUND(NULLIF(ttl_seconds, 0) * 1e6), max_ttl)
    INTO v_installation, v_revision, v_max_ttl, v_ttl FROM mylock_settings WHERE id = 1 LOCK IN SHARE MODE;
    IF v_ttl IS NOT NULL THEN
      CALL mylock_internal_new_lease('lease', holder, v_ttl, v_lease);
    END IF;
    -- If nothing has expired, a short-lived client never sweeps.
    SELECT COALESCE(v_ttl, @mylock_ttl), LEAST(MIN(expires_at), TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + 1000000)
    INTO @mylock_ttl, @mylock_sweep_at FROM mylock_lease;
    COMMIT AND NO CHAIN NO RELEASE;
  END;
  SELECT CAST(v_lease AS CHAR) AS lease, v_ttl DIV 1000 AS ttl_ms, (v_ttl - v_ttl DIV 10) DIV 1000 AS ms,
    v_installation AS installation, v_revision AS revision, v_max_ttl DIV 1000 AS max_ttl_ms;
END
