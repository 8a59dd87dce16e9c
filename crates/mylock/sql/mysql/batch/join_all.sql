-- Locks the counters of a list of joins, and adds its claims at once. It decides nothing: a claim that
-- may not be alone is left to mylock_internal_report, and a list with such a try to mylock_internal_join.
CREATE PROCEDURE mylock_internal_join_all(
  p_lease BIGINT, p_joins JSON, p_watch LONGTEXT CHARACTER SET utf8mb4, p_lowest BIGINT, p_barrier BIGINT,
  OUT o_done BOOLEAN, INOUT io_rows LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_base, v_now, v_count, v_claim, v_token BIGINT;
  DECLARE v_name VARBINARY(512);
  DECLARE v_all_alone BOOLEAN;
  DECLARE v_shared_slots, v_rows LONGBLOB;
  DECLARE v_not_alone CURSOR FOR
    SELECT c.claim_id, c.name, c.ticket FROM (
      SELECT UNHEX(j.name) AS name, MIN(j.n) AS n
      FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (n FOR ORDINALITY, name VARCHAR(1024) CHARACTER SET ascii PATH '$.name')) AS j
      WHERE NOT LOCATE(CONCAT('"', j.name, '"'), CAST(COALESCE(p_watch, '') AS BINARY))
        AND NOT LOCATE(CONCAT('"held",', v_base + j.n), v_rows)
      GROUP BY 1) AS earliest
    STRAIGHT_JOIN mylock_claim AS c FORCE INDEX (PRIMARY) ON c.name = earliest.name AND c.ticket = v_base + earliest.n;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;

  -- In the order of their slots, as every other caller locks them.
  SELECT MAX(k.last_ticket), COALESCE(GROUP_CONCAT(IF(s.claims > 1, s.slot, NULL)), '') INTO v_base, v_shared_slots
  FROM (
    SELECT CRC32(UNHEX(j.name)) % 16384 AS slot, COUNT(*) AS claims
    FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (name VARCHAR(1024) CHARACTER SET ascii PATH '$.name')) AS j
    GROUP BY 1 ORDER BY 1 LIMIT 1000) AS s
  STRAIGHT_JOIN mylock_counter AS k FORCE INDEX (PRIMARY) ON k.slot = s.slot FOR UPDATE /*!80000 OF k */;
  SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), v_base = GREATEST(v_base, v_now, p_lowest);

  -- If the counter's last claim was alone and has gone, the queue is empty, and needs no scan.
  SELECT COUNT(*), GROUP_CONCAT('[', j.id * 1024 + COALESCE(j.part, 0), IF(
      FIND_IN_SET(k.slot, v_shared_slots) OR IF(k.name = UNHEX(j.name) AND k.empty_to >= p_lowest,
        k.empty_to < k.last_ticket - 1 OR c.ticket IS NOT NULL,
        (SELECT 1 FROM mylock_claim AS other FORCE INDEX (PRIMARY) WHERE other.name = UNHEX(j.name) LIMIT 1)),
      CONCAT(IF(j.try IN ('true', '1'), ',"try",', ',"waiting",'), v_base + j.n, ',', k.last_ticket),
      CONCAT(',"held",', v_base + j.n)), ']')
  INTO v_count, v_rows
  FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (
    n FOR ORDINALITY, id BIGINT PATH '$.id', part INT PATH '$.part',
    name VARCHAR(1024) CHARACTER SET ascii PATH '$.name', try VARCHAR(5) CHARACTER SET ascii PATH '$.try')) AS j
  STRAIGHT_JOIN mylock_counter AS k FORCE INDEX (PRIMARY) ON k.slot = CRC32(UNHEX(j.name)) % 16384
  LEFT JOIN mylock_claim AS c FORCE INDEX (PRIMARY) ON c.name = k.name AND c.ticket = k.last_ticket;
  SET o_done = p_barrier IS NULL AND v_count = JSON_LENGTH(p_joins) AND NOT LOCATE('"try"', v_rows),
    v_all_alone = NOT LOCATE('"waiting"', v_rows);
  IF NOT o_done THEN LEAVE body; END IF;

  -- Every slot exists, so this only updates; it is cheaper than an UPDATE with a join.
  INSERT INTO mylock_counter (slot, last_ticket)
  SELECT CRC32(UNHEX(j.hex)) % 16384, v_base + j.n
  FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (n FOR ORDINALITY, hex VARCHAR(1024) CHARACTER SET ascii PATH '$.name')) AS j
  ON DUPLICATE KEY UPDATE
    empty_to = IF(v_all_alone OR LOCATE(CONCAT('"held",', v_base + j.n), v_rows),
      v_base + j.n - 1, IF(name = UNHEX(j.hex), empty_to, 0)),
    name = UNHEX(j.hex), last_ticket = v_base + j.n;
  INSERT INTO mylock_claim (name, ticket, lease_id, claim_id, max_holders, since, owner, value)
  SELECT UNHEX(j.name), v_base + j.n, p_lease, j.id * 1024 + COALESCE(j.part, 0), NULLIF(COALESCE(j.most, 1), -1),
    v_now, j.owner, UNHEX(j.value)
  FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (
    n FOR ORDINALITY, id BIGINT PATH '$.id', part INT PATH '$.part', name VARCHAR(1024) CHARACTER SET ascii PATH '$.name',
    most BIGINT PATH '$.limit', owner VARCHAR(1024) CHARACTER SET ascii PATH '$.owner',
    value VARCHAR(8192) CHARACTER SET ascii PATH '$.value')) AS j;
  SET io_rows = CONCAT(io_rows, ',', v_rows);
  IF v_all_alone THEN LEAVE body; END IF;

  OPEN v_not_alone;
  LOOP
    SET v_claim = NULL;
    FETCH v_not_alone INTO v_claim, v_name, v_token;
    IF v_claim IS NULL THEN LEAVE body; END IF;
    CALL mylock_internal_report(p_lease, v_claim, v_name, v_token, TRUE, p_lowest, NULL, v_all_alone, v_rows);
    SET io_rows = CONCAT(io_rows, ',', v_rows);
  END LOOP;
END
