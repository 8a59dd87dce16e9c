-- Who holds and who waits. Times are in UTC. The server rewrites a view's text, so only the mark
-- in it tells which text it came from.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW mylock_locks AS
SELECT
  CONVERT(c.name USING utf8mb4)
    /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */ AS name,
  c.ticket AS token,
  -- Text has a collation of its own, so that it compares with text in any other.
  CASE
    WHEN LEAST(GREATEST(l.expires_at, c.keep_until), COALESCE(b.deadline, 9223372036854775807))
      <= TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) THEN 'expired'
    WHEN c.ticket >= s.pause_from
      AND s.pause_until > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) THEN 'waiting'
    WHEN COUNT(*) OVER ahead > MIN(c.max_holders) OVER ahead THEN 'waiting'
    ELSE 'held'
  END COLLATE utf8mb4_general_ci AS state,
  l.holder AS holder,
  c.max_holders AS `limit`,
  CAST('1970-01-01' AS DATETIME(6)) + INTERVAL c.since MICROSECOND AS since,
  CAST('1970-01-01' AS DATETIME(6)) + INTERVAL NULLIF(
    LEAST(GREATEST(l.expires_at, c.keep_until), COALESCE(b.deadline, 9223372036854775807)),
    9223372036854775807) MICROSECOND AS expires_at,
  IF(l.expires_at <= TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))
    AND c.keep_until > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), 'min-hold', l.kind) COLLATE utf8mb4_general_ci AS kind,
  b.deadline IS NOT NULL AS broken,
  CONVERT(c.owner USING utf8mb4) AS owner,
  CONVERT(c.value USING utf8mb4) AS value
FROM mylock_claim AS c
JOIN mylock_lease AS l ON l.id = c.lease_id
JOIN mylock_settings AS s ON s.id = 1 AND '{mark}' <> ''
LEFT JOIN mylock_break AS b ON b.lease_id = c.lease_id AND b.claim_id = c.claim_id
WINDOW ahead AS (PARTITION BY c.name ORDER BY c.ticket ROWS UNBOUNDED PRECEDING);
