-- Locks the counters of a list of joins, and adds its claims at once: the nth gets token o_base + n.
-- It decides nothing. A claim that may not be alone in its queue is left to mylock_internal_report,
-- and if the list then has a try, o_base is NULL and all of it is left to mylock_internal_join.
CREATE PROCEDURE mylock_internal_join_all(
  p_lease BIGINT, p_joins JSON, p_watch LONGBLOB, p_lowest BIGINT, p_barrier BIGINT,
  OUT o_base BIGINT, OUT o_ahead BIGINT,
  -- The numbers of the claims that are alone, between commas.
  OUT o_alone BLOB,
  INOUT io_rows LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_now, v_count, v_claim, v_token BIGINT;
  DECLARE v_name VARBINARY(512);
  DECLARE v_repeated, v_to_report BLOB;
  DECLARE v_reports CURSOR FOR
    SELECT j.id * 1024 + COALESCE(j.part, 0), UNHEX(j.name), o_base + j.n FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (
      n FOR ORDINALITY, id BIGINT PATH '$.id', part INT PATH '$.part', name VARCHAR(1024) CHARACTER SET ascii PATH '$.name')) AS j
    WHERE FIND_IN_SET(j.n, v_to_report) AND NOT LOCATE(CONCAT('"', j.name, '"'), COALESCE(p_watch, ''));
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;

  -- In the order of their slots, as every other caller locks them.
  SELECT MAX(k.last_ticket), SUM(s.claims), GROUP_CONCAT(IF(s.claims > 1, s.hash, NULL)), GROUP_CONCAT(IF(s.claims > 1, s.n, NULL))
  INTO o_ahead, v_count, v_repeated, v_to_report FROM (
    SELECT CRC32(UNHEX(j.name)) AS hash, COUNT(*) AS claims, MIN(j.n) AS n
    FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (n FOR ORDINALITY, name VARCHAR(1024) CHARACTER SET ascii PATH '$.name')) AS j
    GROUP BY hash ORDER BY hash % 16384 LIMIT 1000) AS s
  STRAIGHT_JOIN mylock_counter AS k FORCE INDEX (PRIMARY) ON k.slot = s.hash % 16384 FOR UPDATE /*!80000 OF k */;
  IF p_barrier IS NOT NULL OR NOT v_count <=> JSON_LENGTH(p_joins) THEN LEAVE body; END IF;

  -- If the counter's last claim was alone and has gone, the queue is empty, and needs no scan.
  SELECT GROUP_CONCAT(IF(q.alone, q.n, NULL)), NULLIF(CONCAT_WS(',', v_to_report, GROUP_CONCAT(IF(q.alone, NULL, q.n))), '')
  INTO o_alone, v_to_report FROM (
    SELECT j.n, IF(k.name = UNHEX(j.name) AND k.empty_to >= p_lowest, k.empty_to = k.last_ticket - 1 AND c.ticket IS NULL,
      (SELECT 1 FROM mylock_claim AS other FORCE INDEX (PRIMARY) WHERE other.name = UNHEX(j.name) LIMIT 1) IS NULL) AS alone
    FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (n FOR ORDINALITY, name VARCHAR(1024) CHARACTER SET ascii PATH '$.name')) AS j
    STRAIGHT_JOIN mylock_counter AS k FORCE INDEX (PRIMARY) ON k.slot = CRC32(UNHEX(j.name)) % 16384
    LEFT JOIN mylock_claim AS c FORCE INDEX (PRIMARY) ON c.name = k.name AND c.ticket = k.last_ticket
    WHERE v_repeated IS NULL OR NOT FIND_IN_SET(CRC32(UNHEX(j.name)), v_repeated)) AS q;
  IF v_to_report IS NOT NULL AND JSON_CONTAINS_PATH(p_joins, 'one', '$[*].try') THEN LEAVE body; END IF;

  SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), o_base = GREATEST(o_ahead, v_now, p_lowest);
  -- Every slot exists, so this only updates; it is cheaper than an UPDATE with a join.
  INSERT INTO mylock_counter (slot, last_ticket)
  SELECT CRC32(UNHEX(j.hex)) % 16384, 0
  FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (n FOR ORDINALITY, hex VARCHAR(1024) CHARACTER SET ascii PATH '$.name')) AS j
  WHERE v_repeated IS NULL OR FIND_IN_SET(j.n, CONCAT_WS(',', v_to_report, o_alone))
  ON DUPLICATE KEY UPDATE
    last_ticket = GREATEST(last_ticket, o_base + IF(FIND_IN_SET(j.n, v_to_report), v_count, j.n)),
    empty_to = IF(FIND_IN_SET(j.n, v_to_report), IF(name = UNHEX(j.hex), empty_to, 0), o_base + j.n - 1), name = UNHEX(j.hex);
  INSERT INTO mylock_claim (name, ticket, lease_id, claim_id, max_holders, since, owner, value)
  SELECT UNHEX(j.name), o_base + j.n, p_lease, j.id * 1024 + COALESCE(j.part, 0), NULLIF(COALESCE(j.most, 1), -1),
    v_now, j.owner, UNHEX(j.value)
  FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (
    n FOR ORDINALITY, id BIGINT PATH '$.id', part INT PATH '$.part', name VARCHAR(1024) CHARACTER SET ascii PATH '$.name',
    most BIGINT PATH '$.limit', owner VARCHAR(1024) CHARACTER SET ascii PATH '$.owner',
    value VARCHAR(8192) CHARACTER SET ascii PATH '$.value')) AS j;
  IF v_to_report IS NULL THEN LEAVE body; END IF;

  OPEN v_reports;
  LOOP
    SET v_claim = NULL;
    FETCH v_reports INTO v_claim, v_name, v_token;
    IF v_claim IS NULL THEN LEAVE body; END IF;
    CALL mylock_internal_add_report(p_lease, v_claim, v_name, v_token, TRUE, p_lowest, NULL, io_rows);
  END LOOP;
END
