-- Releases the wake locks of a list of leaves, and takes those of the claims that a reply names.
CREATE PROCEDURE mylock_internal_wake_locks(p_lease BIGINT, p_leaves JSON, p_placed JSON, p_rows LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_take, v_release VARCHAR(64) CHARACTER SET ascii;
  DECLARE v_changes CURSOR FOR
    SELECT NULL, CONCAT(p_lease, ':', id * 1024 + COALESCE(part, 0))
    FROM JSON_TABLE(p_leaves, '$[*]' COLUMNS (id BIGINT PATH '$.id', part INT PATH '$.part')) AS gone
    WHERE LOCATE(CONCAT(':', id * 1024 + COALESCE(part, 0), ','), @mylock_wake_locks)
    UNION ALL
    SELECT CONCAT(p_lease, ':', id * 1024 + COALESCE(part, 0)), NULL
    FROM JSON_TABLE(p_placed, '$[*]' COLUMNS (id BIGINT PATH '$.id', part INT PATH '$.part')) AS placed
    UNION ALL
    SELECT CONCAT(p_lease, ':', claim), NULL
    FROM JSON_TABLE(CONCAT_WS('', '[', p_rows, ']'), '$[*]' COLUMNS (claim BIGINT PATH '$[0]', token BIGINT PATH '$[2]')) AS r
    WHERE token > 0;
  DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
  -- A large batch is short of time, and its claims are seldom waited for.
  SET p_leaves = IF(LENGTH(@mylock_wake_locks) > 1, p_leaves, NULL), p_placed = IF(JSON_LENGTH(p_placed) <= 16, p_placed, NULL),
    p_rows = IF(LENGTH(p_rows) < 1000, p_rows, NULL);
  IF p_leaves IS NULL AND p_placed IS NULL AND p_rows IS NULL THEN LEAVE body; END IF;
  OPEN v_changes;
  LOOP
    FETCH v_changes INTO v_take, v_release;
    CALL mylock_internal_wake_lock(v_take, v_release);
  END LOOP;
END
