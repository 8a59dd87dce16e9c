-- Refuses a list of a call that is not as docs/protocol.md says. Takes its keys off io_keys.
CREATE PROCEDURE mylock_internal_check_list(p_op VARCHAR(8) CHARACTER SET ascii, p_list JSON, INOUT io_keys BIGINT)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_bad BIGINT;
  DECLARE v_text LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT p_list;
  IF JSON_TYPE(p_list) <> 'ARRAY' OR JSON_LENGTH(p_list) > 1000 THEN
    CALL mylock_internal_fail(64, CONCAT(p_op, ' must be an array of at most 1000 objects; send the rest in another call'));
  -- In two, since MySQL limits the steps of one match.
  ELSEIF v_text REGEXP '"(?:id|part|token|limit|ms|place|waited|exit)"\\s*+:\\s*+(?!-?[0-9]{1,16}+[,}\\s])'
    OR v_text REGEXP '"(?:(?:name|owner|value|holder|outcome)"\\s*+:\\s*+[^"]|(?:try|record)"\\s*+:\\s*+[^tf])'
  THEN
    -- JSON_TABLE would convert it, and each vendor in its own way: a limit of 1.5 could be 1 or 2.
    CALL mylock_internal_fail(64, CONCAT('a value in ', p_op, ' has the wrong type: numbers are integers, hex is a string, and try and record are true or false'));
  ELSEIF p_op = 'record' THEN
    CALL mylock_internal_check_records(p_list, io_keys);
    LEAVE body;
  END IF;
  -- A column is one wider than its limit, because MariaDB cuts what is too long.
  SELECT io_keys - COALESCE(SUM(2 + (j.part IS NOT NULL) + IF(p_op = 'join',
      (j.most IS NOT NULL) + (j.try IS NOT NULL) + (j.owner IS NOT NULL) + (j.value IS NOT NULL) + (j.record IS NOT NULL),
      1 + (p_op IN ('keep', 'detach')) + (p_op = 'watch' AND j.place IS NOT NULL))), 0),
    MIN(IF(j.id BETWEEN 1 AND 9007199254740991
      AND COALESCE(j.part, 0) BETWEEN 0 AND 1023
      AND LENGTH(j.name) BETWEEN 2 AND 1024 AND LENGTH(j.name) % 2 = 0
      AND CAST(CONVERT(UNHEX(j.name) USING utf8mb4) AS BINARY) = UNHEX(j.name)
      AND CASE p_op
        WHEN 'join' THEN (COALESCE(j.most, 1) = -1 OR COALESCE(j.most, 1) BETWEEN 1 AND 4294967295)
          AND (j.owner IS NULL OR LENGTH(j.owner) <= 1024 AND j.owner REGEXP '^[0-9a-fA-F.]+$')
          AND (j.value IS NULL OR LENGTH(j.value) <= 8192 AND LENGTH(j.value) % 2 = 0
            AND CAST(CONVERT(UNHEX(j.value) USING utf8mb4) AS BINARY) = UNHEX(j.value))
        WHEN 'keep' THEN j.token > 0 AND j.ms BETWEEN 0 AND 315360000000
        WHEN 'detach' THEN j.token > 0 AND (j.ms = -1 OR j.ms BETWEEN 1 AND 315360000000)
        ELSE j.token > 0 AND COALESCE(j.place, 0) >= 0
      END, NULL, j.n))
  INTO io_keys, v_bad
  FROM JSON_TABLE(p_list, '$[*]' COLUMNS (
    n FOR ORDINALITY, id BIGINT PATH '$.id', part BIGINT PATH '$.part', name VARCHAR(1025) CHARACTER SET ascii PATH '$.name',
    token BIGINT PATH '$.token', most BIGINT PATH '$.limit', try VARCHAR(6) CHARACTER SET ascii PATH '$.try',
    owner VARCHAR(1025) CHARACTER SET ascii PATH '$.owner', value VARCHAR(8193) CHARACTER SET ascii PATH '$.value',
    ms BIGINT PATH '$.ms', place BIGINT PATH '$.place', record VARCHAR(6) CHARACTER SET ascii PATH '$.record')) AS j;
  IF v_bad IS NOT NULL THEN
    CALL mylock_internal_fail(64, CONCAT('item ', v_bad, ' of ', p_op, ' lacks a key, or has a value out of range; see docs/protocol.md'));
  END IF;
END
