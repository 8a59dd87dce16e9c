-- Answers a list of joins again. A call is repeated when the server is slow, so this must cost less
-- than the first time: a claim that is not plainly granted is left to its client's next watch.
CREATE PROCEDURE mylock_internal_find_joins(
  p_lease BIGINT, p_joins JSON, p_lowest BIGINT, p_barrier BIGINT, INOUT io_rows LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_tries LONGTEXT CHARACTER SET utf8mb4;
  -- Why a try left no row is not known any more, so that is never "busy" (G8).
  SELECT NULLIF(CONCAT_WS(',', io_rows, GROUP_CONCAT('[', j.id * 1024 + COALESCE(j.part, 0), CASE
      WHEN c.ticket IS NULL THEN ',"again"'
      WHEN COALESCE(c.ticket < p_barrier, TRUE) AND NOT EXISTS (
        SELECT 1 FROM mylock_claim AS ahead FORCE INDEX (PRIMARY) WHERE ahead.name = c.name AND ahead.ticket < c.ticket)
      THEN CONCAT(',"held",', c.ticket)
      ELSE CONCAT(',"waiting",', c.ticket)
    END, ']')), '') INTO io_rows
  FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (
    id BIGINT PATH '$.id', part INT PATH '$.part', name VARCHAR(1024) CHARACTER SET ascii PATH '$.name')) AS j
  LEFT JOIN mylock_claim AS c FORCE INDEX (PRIMARY)
    ON c.name = UNHEX(j.name) AND c.lease_id = p_lease AND c.claim_id = j.id * 1024 + COALESCE(j.part, 0);
  -- A try is decided in any case, and by the rule: a repeat may wrongly call a waiter a try.
  SELECT CONCAT('[', GROUP_CONCAT(JSON_OBJECT('id', j.id, 'part', COALESCE(j.part, 0), 'name', j.name, 'token', c.ticket)), ']') INTO v_tries
  FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (id BIGINT PATH '$.id', part INT PATH '$.part',
    name VARCHAR(1024) CHARACTER SET ascii PATH '$.name', try VARCHAR(5) CHARACTER SET ascii PATH '$.try')) AS j
  STRAIGHT_JOIN mylock_claim AS c FORCE INDEX (PRIMARY)
    ON c.name = UNHEX(j.name) AND c.lease_id = p_lease AND c.claim_id = j.id * 1024 + COALESCE(j.part, 0)
  WHERE j.try IN ('true', '1') AND NOT LOCATE(CONCAT('[', c.claim_id, ',"held"'), io_rows);
  CALL mylock_internal_apply(p_lease, 'watch', v_tries, TRUE, p_lowest, p_barrier, io_rows);
END
