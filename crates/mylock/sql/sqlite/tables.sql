-- The MySQL tables without what only fences, failover and row locks need.
-- Times are microseconds since 1970 in UTC.

CREATE TABLE IF NOT EXISTS mylock_settings (
  id INTEGER PRIMARY KEY,
  schema_version INTEGER NOT NULL,
  serves_older INTEGER NOT NULL DEFAULT 0,
  max_ttl INTEGER NOT NULL,
  -- One writer at a time needs only one ticket dispenser. It also numbers the leases.
  last_ticket INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE IF NOT EXISTS mylock_lease (
  id INTEGER PRIMARY KEY,
  kind TEXT NOT NULL,
  holder TEXT NOT NULL,
  ttl INTEGER,
  expires_at INTEGER NOT NULL,
  seq INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS mylock_lease_by_expiry ON mylock_lease (expires_at);

CREATE TABLE IF NOT EXISTS mylock_claim (
  name BLOB NOT NULL,
  ticket INTEGER NOT NULL,
  lease_id INTEGER NOT NULL,
  claim_id INTEGER NOT NULL,
  max_holders INTEGER,
  since INTEGER NOT NULL,
  keep_until INTEGER NOT NULL DEFAULT 0,
  owner TEXT,
  value TEXT,
  PRIMARY KEY (name, ticket)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS mylock_claim_by_lease ON mylock_claim (lease_id, claim_id);

CREATE TABLE IF NOT EXISTS mylock_break (
  lease_id INTEGER NOT NULL,
  claim_id INTEGER NOT NULL,
  deadline INTEGER NOT NULL,
  told_in INTEGER,
  PRIMARY KEY (lease_id, claim_id)
) WITHOUT ROWID;

INSERT OR IGNORE INTO mylock_settings (id, schema_version, max_ttl) VALUES (1, 1, 60000000);
