-- Takes one claim's wake lock and releases another's: the GET_LOCKs on which mylock_wait blocks.
-- Each is lease:claim, or NULL. @mylock_wake_locks lists the session's, which are bounded in number.
CREATE PROCEDURE mylock_internal_wake_lock(p_take VARCHAR(64) CHARACTER SET ascii, p_release VARCHAR(64) CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  IF LOCATE(CONCAT(p_release, ','), @mylock_wake_locks) THEN
    DO RELEASE_LOCK(CONCAT('mylock:', p_release));
    SET @mylock_wake_locks = REPLACE(@mylock_wake_locks, CONCAT(p_release, ','), '');
  END IF;
  IF IF(p_take IS NULL OR @mylock_no_get_lock OR LENGTH(@mylock_wake_locks) > 8192 OR LOCATE(CONCAT(p_take, ','), @mylock_wake_locks),
    FALSE, GET_LOCK(CONCAT('mylock:', p_take), 0))
  THEN
    SET @mylock_wake_locks = CAST(CONCAT(COALESCE(@mylock_wake_locks, ','), p_take, ',') AS BINARY);
  END IF;
END
