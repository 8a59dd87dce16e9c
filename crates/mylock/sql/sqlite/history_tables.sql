-- The history, as on MySQL.

CREATE TABLE IF NOT EXISTS mylock_run (
  name BLOB NOT NULL,
  ticket INTEGER NOT NULL,
  lease_id INTEGER NOT NULL,
  claim_id INTEGER NOT NULL,
  holder TEXT NOT NULL,
  granted_at INTEGER NOT NULL,
  waited INTEGER,
  ended_at INTEGER NOT NULL,
  outcome TEXT,
  exit_code INTEGER,
  broken_by TEXT,
  reason TEXT,
  PRIMARY KEY (name, ticket)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS mylock_run_by_name ON mylock_run (name, granted_at);
CREATE INDEX IF NOT EXISTS mylock_run_by_time ON mylock_run (granted_at);

CREATE TABLE IF NOT EXISTS mylock_job (
  name BLOB NOT NULL PRIMARY KEY,
  first_ticket INTEGER NOT NULL,
  repeats INTEGER NOT NULL,
  used_at INTEGER NOT NULL,
  succeeded_at INTEGER
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS mylock_job_by_use ON mylock_job (repeats, used_at);

-- In words that older sqlite3 programs know too.
CREATE VIEW IF NOT EXISTS mylock_history AS
SELECT CAST(name AS TEXT) AS name, ticket AS token, holder,
  STRFTIME('%Y-%m-%d %H:%M:%f', granted_at / 1e6, 'unixepoch') AS granted_at,
  CASE WHEN NOT running THEN STRFTIME('%Y-%m-%d %H:%M:%f', MIN(last, now) / 1e6, 'unixepoch') END AS ended_at,
  waited / 1e6 AS waited_seconds, exit_code,
  COALESCE(outcome, CASE WHEN running THEN 'running' ELSE 'expired' END) AS outcome, broken_by, reason
FROM (
  SELECT r.*, now, COALESCE(l.expires_at, r.ended_at) AS last,
    IFNULL(c.ticket IS NOT NULL AND l.expires_at > now OR r.outcome = 'broken' AND r.ended_at > now + 1000, 0) AS running
  FROM mylock_run AS r CROSS JOIN (SELECT (JULIANDAY('now') - 2440587.5) * 86400e6 AS now)
  LEFT JOIN mylock_lease AS l ON l.id = r.lease_id AND r.outcome IS NULL
  LEFT JOIN mylock_claim AS c ON c.name = r.name AND c.ticket = r.ticket AND c.lease_id = l.id);
