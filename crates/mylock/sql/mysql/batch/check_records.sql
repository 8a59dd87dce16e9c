-- mylock_internal_check_list for the list of records.
CREATE PROCEDURE mylock_internal_check_records(p_list JSON, INOUT io_keys BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_bad BIGINT;
  SELECT io_keys - COALESCE(SUM(2 + (j.part IS NOT NULL)
      + IF(j.outcome = 'unused', 1, 4 + (j.outcome IS NOT NULL) + (j.outcome IS NOT NULL AND j.code IS NOT NULL))), 0),
    MIN(IF(j.id BETWEEN 1 AND 9007199254740991 AND COALESCE(j.part, 0) BETWEEN 0 AND 1023
      AND LENGTH(j.name) BETWEEN 2 AND 1024 AND LENGTH(j.name) % 2 = 0
      AND CAST(CONVERT(UNHEX(j.name) USING utf8mb4) AS BINARY) = UNHEX(j.name)
      AND (j.outcome IS NULL OR CAST(j.outcome AS BINARY) IN ('ok', 'failed', 'stopped', 'lost', 'broken', 'unused'))
      AND (j.outcome = 'unused' OR j.token > 0
        AND LENGTH(j.holder) % 2 = 0 AND CHAR_LENGTH(CONVERT(UNHEX(j.holder) USING utf8mb4)) BETWEEN 1 AND 255
        AND CAST(CONVERT(UNHEX(j.holder) USING utf8mb4) AS BINARY) = UNHEX(j.holder)
        AND j.waited BETWEEN 0 AND 315360000000 AND j.ms BETWEEN 0 AND 315360000000
        AND COALESCE(j.code, 0) BETWEEN -2147483648 AND 2147483647), NULL, j.n))
  INTO io_keys, v_bad
  FROM JSON_TABLE(p_list, '$[*]' COLUMNS (
    n FOR ORDINALITY, id BIGINT PATH '$.id', part BIGINT PATH '$.part', name VARCHAR(1025) CHARACTER SET ascii PATH '$.name',
    token BIGINT PATH '$.token', holder VARCHAR(2041) CHARACTER SET ascii PATH '$.holder', waited BIGINT PATH '$.waited',
    ms BIGINT PATH '$.ms', outcome VARCHAR(9) CHARACTER SET ascii PATH '$.outcome', code BIGINT PATH '$.exit')) AS j;
  IF v_bad IS NOT NULL THEN
    CALL mylock_internal_fail(64, CONCAT('item ', v_bad, ' of record lacks a key, or has a value out of range; see docs/protocol.md'));
  END IF;
END
