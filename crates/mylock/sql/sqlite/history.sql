-- name: record_run
-- From here on, what the procedures of the history do on MySQL.
-- ?1 to ?5 are the lease, claim, name, token and holder; ?6 to ?10 the wait, hold, outcome, exit code and time.
INSERT INTO mylock_run (name, ticket, lease_id, claim_id, holder, granted_at, waited, ended_at, outcome, exit_code, broken_by, reason)
SELECT ?3, ?4, ?1, ?2, ?5, ?10 - ?7, ?6,
  COALESCE((SELECT expires_at FROM mylock_lease WHERE id = ?1 AND ?8 IS NULL), ?10),
  IIF(COUNT(*), 'broken', ?8), ?9, MAX(broken_by), MAX(reason)
FROM mylock_break WHERE lease_id = ?1 AND claim_id / 1024 = ?2 / 1024 AND ?8 IS NOT NULL
ON CONFLICT DO UPDATE SET
  granted_at = IIF(waited IS NULL, MIN(ended_at, excluded.granted_at), granted_at),
  waited = MAX(COALESCE(waited, 0), ?6),
  ended_at = IIF(?8 IS NULL, ended_at, IIF(waited IS NULL, ?10, MIN(?10, granted_at + ?7))),
  exit_code = COALESCE(exit_code, ?9),
  reason = IIF(COALESCE(outcome, broken_by) IS NULL, excluded.reason, reason),
  broken_by = IIF(COALESCE(outcome, broken_by) IS NULL, excluded.broken_by, broken_by),
  outcome = COALESCE(outcome, excluded.outcome);

-- name: record_job
INSERT INTO mylock_job (name, first_ticket, repeats, used_at, succeeded_at)
VALUES (?1, ?2, FALSE, ?3, (SELECT ended_at FROM mylock_run WHERE name = ?1 AND ticket = ?2 AND outcome = 'ok'))
ON CONFLICT DO UPDATE SET repeats = repeats OR first_ticket <> ?2, used_at = ?3,
  succeeded_at = COALESCE(MAX(succeeded_at, excluded.succeeded_at), succeeded_at, excluded.succeeded_at);

-- name: record_unused
DELETE FROM mylock_run WHERE name = ?3 AND broken_by IS NULL AND ticket = (
  SELECT ticket FROM (SELECT * FROM mylock_run WHERE name = ?3 ORDER BY ticket DESC LIMIT 1000) WHERE lease_id = ?1 AND claim_id = ?2);

-- name: record_break
-- A run that was over already keeps its outcome.
INSERT INTO mylock_run (name, ticket, lease_id, claim_id, holder, granted_at, ended_at, outcome, broken_by, reason)
SELECT c.name, c.ticket, c.lease_id, c.claim_id, l.holder, c.since, MAX(b.deadline, ?3), 'broken', b.broken_by, b.reason
FROM mylock_claim AS c JOIN mylock_lease AS l ON l.id = c.lease_id
JOIN mylock_break AS b ON b.lease_id = c.lease_id AND b.claim_id = c.claim_id
WHERE c.name = ?1 AND c.ticket = ?2
ON CONFLICT DO UPDATE SET broken_by = excluded.broken_by, reason = excluded.reason, (ended_at, outcome) = (
  SELECT IIF(COUNT(*), excluded.ended_at, IIF(mylock_run.outcome = 'broken', MIN(mylock_run.ended_at, excluded.ended_at), mylock_run.ended_at)),
    IIF(COUNT(*), 'broken', mylock_run.outcome) FROM mylock_lease
  WHERE id = mylock_run.lease_id AND id = excluded.lease_id AND expires_at > ?3 AND mylock_run.outcome IS NULL);

-- name: end_break
UPDATE mylock_run SET ended_at = ?3 WHERE name = ?1 AND ticket = ?2 AND outcome = 'broken' AND ended_at > ?3;

-- name: note_expiry
UPDATE mylock_run SET ended_at = (SELECT MIN(expires_at, ?2) FROM mylock_lease WHERE id = ?1)
WHERE (name, ticket) IN (SELECT name, ticket FROM mylock_claim WHERE lease_id = ?1) AND lease_id = ?1 AND outcome IS NULL;

-- name: trim_runs
DELETE FROM mylock_run WHERE (name, ticket) IN (
  SELECT name, ticket FROM mylock_run AS r INDEXED BY mylock_run_by_time
  WHERE granted_at < ?1 - (SELECT keep_history FROM mylock_settings) AND ended_at < ?1 - (SELECT keep_history FROM mylock_settings)
    AND NOT EXISTS (SELECT 1 FROM mylock_claim AS c WHERE c.name = r.name AND c.ticket = r.ticket)
  ORDER BY granted_at LIMIT ?2);

-- name: trim_jobs
DELETE FROM mylock_job WHERE name IN (
  SELECT name FROM mylock_job AS j INDEXED BY mylock_job_by_use
  WHERE repeats IN (0, 1) AND used_at < ?1 - (SELECT keep_history FROM mylock_settings)
    AND NOT EXISTS (SELECT 1 FROM mylock_claim AS c WHERE c.name = j.name)
  LIMIT ?2);

-- name: runs
-- The arguments of mylock_internal_runs, and then the time.
SELECT r.name, r.ticket, r.holder, r.granted_at, r.waited, COALESCE(l.expires_at, r.ended_at), r.outcome, r.exit_code,
  r.broken_by, r.reason, c.ticket IS NOT NULL, ?8
FROM (
  SELECT name, ticket FROM mylock_run WHERE name = ?1 AND ticket = ?2 AND granted_at >= COALESCE(?8 - ?3, 0)
  UNION ALL
  SELECT * FROM (SELECT name, ticket FROM mylock_run INDEXED BY mylock_run_by_name
    WHERE ?2 IS NULL AND name = ?1 AND granted_at BETWEEN COALESCE(?8 - ?3, 0) AND ?4 AND (granted_at < ?4 OR ticket < ?6)
    ORDER BY granted_at DESC, ticket DESC LIMIT ?7)
  UNION ALL
  SELECT * FROM (SELECT name, ticket FROM mylock_run INDEXED BY mylock_run_by_time
    WHERE ?1 IS NULL AND granted_at BETWEEN COALESCE(?8 - ?3, 0) AND ?4 AND (granted_at < ?4 OR (name, ticket) < (?5, ?6))
    ORDER BY granted_at DESC, name DESC, ticket DESC LIMIT ?7)) AS page
CROSS JOIN mylock_run AS r ON r.name = page.name AND r.ticket = page.ticket
LEFT JOIN mylock_lease AS l ON l.id = r.lease_id AND r.outcome IS NULL
LEFT JOIN mylock_claim AS c ON c.name = r.name AND c.ticket = r.ticket AND c.lease_id = l.id
ORDER BY r.granted_at DESC, r.name DESC, r.ticket DESC;

-- name: jobs
-- The arguments of mylock_internal_jobs, and then the time.
WITH span (wide) AS (
  SELECT LENGTH(?1) = 0 OR EXISTS (SELECT 1 FROM mylock_job WHERE name BETWEEN ?1 AND ?2 LIMIT 1 OFFSET 50000))
SELECT j.name, r.ticket, r.holder, r.granted_at, r.waited, COALESCE(l.expires_at, r.ended_at), r.outcome, r.exit_code,
  r.broken_by, r.reason, FALSE, ?4, j.succeeded_at
FROM (
  SELECT * FROM (SELECT name FROM mylock_job INDEXED BY mylock_job_by_use WHERE name BETWEEN ?1 AND ?2
    ORDER BY repeats DESC, used_at DESC LIMIT (SELECT IIF(wide, ?3, 0) FROM span))
  UNION ALL
  SELECT * FROM (SELECT name FROM mylock_job WHERE name BETWEEN ?1 AND ?2
    ORDER BY repeats DESC, used_at DESC LIMIT (SELECT IIF(wide, 0, ?3) FROM span))) AS chosen
CROSS JOIN mylock_job AS j ON j.name = chosen.name
LEFT JOIN mylock_run AS r ON r.name = j.name AND r.ticket = (
  SELECT s.ticket FROM mylock_run AS s
  WHERE s.name = j.name AND s.waited IS NOT NULL AND (s.outcome IS NOT NULL OR NOT EXISTS (
    SELECT 1 FROM mylock_claim AS c JOIN mylock_lease AS live ON live.id = c.lease_id
    WHERE c.name = s.name AND c.ticket = s.ticket AND c.lease_id = s.lease_id AND live.expires_at > ?4))
  ORDER BY s.ticket DESC LIMIT 1)
LEFT JOIN mylock_lease AS l ON l.id = r.lease_id AND r.outcome IS NULL
ORDER BY j.repeats DESC, j.used_at DESC;
