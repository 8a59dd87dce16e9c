-- Records the runs of a call: those of its joins that the reply grants, and its list of records.
CREATE PROCEDURE mylock_internal_write_runs(
  p_lease BIGINT, p_joins JSON, p_records JSON,
  -- The reply, as for mylock_internal_reply.
  p_alone BLOB, p_rows LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_claim, v_token, v_waited, v_held, v_exit_code, v_unused BIGINT;
  DECLARE v_name VARBINARY(512);
  DECLARE v_holder VARBINARY(1020);
  DECLARE v_outcome VARCHAR(8) CHARACTER SET ascii;
  DECLARE v_ungranted BLOB;
  -- By name, so that two calls lock the rows of mylock_job in one order.
  DECLARE v_items CURSOR FOR
    SELECT c.claim_id, c.name, c.ticket, NULL, 0, 0, NULL, NULL, 0
    FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (id BIGINT PATH '$.id', part INT PATH '$.part',
      name VARCHAR(1024) CHARACTER SET ascii PATH '$.name', record VARCHAR(5) CHARACTER SET ascii PATH '$.record')) AS j
    STRAIGHT_JOIN mylock_claim AS c FORCE INDEX (PRIMARY)
      ON c.name = UNHEX(j.name) AND c.lease_id = p_lease AND c.claim_id = j.id * 1024 + COALESCE(j.part, 0)
    WHERE j.record IN ('true', '1') AND NOT FIND_IN_SET(j.id, v_ungranted)
    UNION ALL
    SELECT j.id * 1024 + COALESCE(j.part, 0), UNHEX(j.name), j.token, UNHEX(j.holder), j.waited * 1000, j.ms * 1000, j.outcome, j.code, j.n
    FROM JSON_TABLE(p_records, '$[*]' COLUMNS (n FOR ORDINALITY, id BIGINT PATH '$.id', part INT PATH '$.part',
      name VARCHAR(1024) CHARACTER SET ascii PATH '$.name', token BIGINT PATH '$.token',
      holder VARCHAR(2040) CHARACTER SET ascii PATH '$.holder', waited BIGINT PATH '$.waited', ms BIGINT PATH '$.ms',
      outcome VARCHAR(8) CHARACTER SET ascii PATH '$.outcome', code BIGINT PATH '$.exit')) AS j
    ORDER BY 2, 9;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  SET p_rows = REPLACE(COALESCE(p_rows, ''), ' ', '');
  SELECT COALESCE(GROUP_CONCAT(j.id), '') INTO v_ungranted
  FROM JSON_TABLE(p_joins, '$[*]' COLUMNS (n FOR ORDINALITY, id BIGINT PATH '$.id', part INT PATH '$.part')) AS j
  WHERE NOT (FIND_IN_SET(j.n, COALESCE(p_alone, '')) OR LOCATE(CONCAT('[', j.id * 1024 + COALESCE(j.part, 0), ',"held"'), p_rows));
  OPEN v_items;
  LOOP
    SET v_claim = NULL;
    FETCH v_items INTO v_claim, v_name, v_token, v_holder, v_waited, v_held, v_outcome, v_exit_code, v_unused;
    IF v_claim IS NULL THEN
      LEAVE body;
    ELSEIF v_outcome = 'unused' THEN
      -- Its client may never have learnt the token. It is among the name's latest.
      SELECT MAX(ticket) INTO v_token FROM (
        SELECT ticket, lease_id, claim_id FROM mylock_run WHERE name = v_name ORDER BY ticket DESC LIMIT 1000) AS latest
      WHERE lease_id = p_lease AND claim_id = v_claim;
      DELETE FROM mylock_run WHERE name = v_name AND ticket = v_token AND broken_by IS NULL;
    ELSE
      CALL mylock_internal_write_run(p_lease, v_claim, v_name, v_token, CONVERT(v_holder USING utf8mb4), v_waited, v_held, v_outcome, v_exit_code);
    END IF;
  END LOOP;
END
