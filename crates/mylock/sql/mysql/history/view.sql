-- What ran, and how it ended. Times are in UTC, and the mark is as in mylock_locks.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW mylock_history AS
SELECT
  CONVERT(r.name USING utf8mb4)
    /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */ AS name,
  r.ticket AS token,
  r.holder AS holder,
  CAST('1970-01-01' AS DATETIME(6)) + INTERVAL r.granted_at MICROSECOND AS granted_at,
  CAST('1970-01-01' AS DATETIME(6)) + INTERVAL CASE
    WHEN r.outcome = 'broken' AND r.ended_at > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) THEN NULL
    WHEN r.outcome IS NOT NULL THEN r.ended_at
    WHEN c.ticket IS NOT NULL AND l.expires_at > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) THEN NULL
    ELSE LEAST(COALESCE(l.expires_at, r.ended_at), TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)))
  END MICROSECOND AS ended_at,
  r.waited / 1000000 AS waited_seconds,
  r.exit_code AS exit_code,
  CASE
    WHEN r.outcome IS NOT NULL THEN r.outcome
    WHEN c.ticket IS NOT NULL AND l.expires_at > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) THEN 'running'
    ELSE 'expired'
  END /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */ AS outcome,
  r.broken_by AS broken_by,
  r.reason AS reason
FROM mylock_run AS r
-- A null key is not looked up, so a locking read of finished runs leaves the locks' tables alone.
LEFT JOIN mylock_lease AS l ON l.id = IF(r.outcome IS NULL, r.lease_id, NULL)
LEFT JOIN mylock_claim AS c ON c.name = IF(l.id IS NULL, NULL, r.name) AND c.ticket = r.ticket AND c.lease_id = l.id
WHERE '{mark}' <> '';
