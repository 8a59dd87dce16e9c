-- A million runs, two seconds apart, that take turns among {names} names; the last began just before {now}.
-- Every seventh has failed. SQLite takes this, and so do the servers with PIPES_AS_CONCAT. {bytes} is a name's type.
INSERT INTO mylock_run (name, ticket, lease_id, claim_id, holder, granted_at, waited, ended_at, outcome, exit_code)
WITH RECURSIVE digit (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM digit WHERE n < 999),
  run (n) AS (SELECT high.n * 1000 + low.n + 1 FROM digit AS high CROSS JOIN digit AS low)
SELECT CAST('bench/history/' || (1000000 + n % {names}) AS {bytes}), n, n, 1024, 'deploy@web-1.example.com:' || n,
  {now} - (1000001 - n) * 2000000, 1500, {now} - (1000001 - n) * 2000000 + 500000,
  CASE n % 7 WHEN 0 THEN 'failed' ELSE 'ok' END, CASE n % 7 WHEN 0 THEN 3 ELSE 0 END
FROM run
ORDER BY 1, 2;

-- Their names, as recording would have left them.
INSERT INTO mylock_job (name, first_ticket, repeats, used_at, succeeded_at)
SELECT name, MIN(ticket), COUNT(*) > 1, MAX(ended_at), MAX(CASE outcome WHEN 'ok' THEN ended_at END)
FROM mylock_run GROUP BY name;
