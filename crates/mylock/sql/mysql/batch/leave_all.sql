-- Deletes a list of claims at once, unless one of them needs the care of mylock_internal_leave.
CREATE PROCEDURE mylock_internal_leave_all(p_lease BIGINT, p_leaves JSON, OUT o_done BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  -- Each row is reached by its full primary key. Any scan would block on a fenced neighbour.
  SELECT SUM(c.lease_id = p_lease AND c.keep_until = 0) <=> JSON_LENGTH(p_leaves) INTO o_done
  FROM JSON_TABLE(p_leaves, '$[*]' COLUMNS (
    name VARCHAR(1024) CHARACTER SET ascii PATH '$.name', token BIGINT PATH '$.token')) AS j
  STRAIGHT_JOIN mylock_claim AS c FORCE INDEX (PRIMARY) ON c.name = UNHEX(j.name) AND c.ticket = j.token
  FOR UPDATE /*!80000 OF c */ SKIP LOCKED;
  IF o_done THEN
    DELETE c FROM JSON_TABLE(p_leaves, '$[*]' COLUMNS (
      name VARCHAR(1024) CHARACTER SET ascii PATH '$.name', token BIGINT PATH '$.token')) AS j
    STRAIGHT_JOIN mylock_claim AS c FORCE INDEX (PRIMARY) ON c.name = UNHEX(j.name) AND c.ticket = j.token;
  ELSE
    -- In a repeat, all have gone already.
    SELECT COUNT(*) = 0 INTO o_done FROM JSON_TABLE(p_leaves, '$[*]' COLUMNS (
      name VARCHAR(1024) CHARACTER SET ascii PATH '$.name', token BIGINT PATH '$.token')) AS j
    STRAIGHT_JOIN mylock_claim AS c FORCE INDEX (PRIMARY) ON c.name = UNHEX(j.name) AND c.ticket = j.token;
  END IF;
END
