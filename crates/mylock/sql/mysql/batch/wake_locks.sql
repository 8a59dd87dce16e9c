-- Takes and releases the GET_LOCKs on which mylock_wait blocks. Each list has claims' numbers between
-- commas; a p_release of '*' means all of the lease's. @mylock_wake_locks says which the session has.
CREATE PROCEDURE mylock_internal_wake_locks(p_lease BIGINT, p_take BLOB, p_release BLOB)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_name VARBINARY(64);
  DECLARE v_list BLOB DEFAULT COALESCE(@mylock_wake_locks, ',');
  WHILE p_take <> '' AND LENGTH(v_list) < 8192 AND @mylock_no_get_lock IS NOT TRUE DO
    SET v_name = CONCAT('mylock:', p_lease, ':', SUBSTRING_INDEX(p_take, ',', 1)),
      p_take = SUBSTRING(p_take, LOCATE(',', CONCAT(p_take, ',')) + 1),
      v_list = IF(LOCATE(CONCAT(v_name, ','), v_list), v_list,
        IF(GET_LOCK(CONVERT(v_name USING utf8mb4), 0), CONCAT(v_list, v_name, ','), v_list));
  END WHILE;
  releases: WHILE p_release <> '' DO
    IF p_release = '*' THEN
      SET v_name = SUBSTRING_INDEX(SUBSTRING(v_list, LOCATE(CONCAT('mylock:', p_lease, ':'), v_list)), ',', 1);
      IF v_name = '' THEN LEAVE releases; END IF;
    ELSE
      SET v_name = CONCAT('mylock:', p_lease, ':', SUBSTRING_INDEX(p_release, ',', 1)),
        p_release = SUBSTRING(p_release, LOCATE(',', CONCAT(p_release, ',')) + 1);
    END IF;
    SET v_list = IF(LOCATE(CONCAT(v_name, ','), v_list),
      REPLACE(v_list, CONCAT(v_name, ','), LEFT('', COALESCE(RELEASE_LOCK(CONVERT(v_name USING utf8mb4)), 0))), v_list);
  END WHILE;
  SET @mylock_wake_locks = v_list;
END
