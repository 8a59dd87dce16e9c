-- Times are microseconds since 1970 in UTC, by the server's clock.

-- One row, written last: an installation without it is unfinished.
CREATE TABLE IF NOT EXISTS mylock_settings (
  id TINYINT NOT NULL PRIMARY KEY,
  schema_version INT NOT NULL,
  -- How many earlier schema versions' clients this schema still serves.
  serves_older INT NOT NULL DEFAULT 0,
  installation VARBINARY(64) NOT NULL,
  max_ttl BIGINT NOT NULL,
  -- The server or cluster that last took a call. Another one answering means a failover.
  server VARBINARY(512) NOT NULL,
  -- No new ticket is lower than this.
  ticket_floor BIGINT NOT NULL DEFAULT 0,
  -- Until pause_until, nothing expired is cleared and no ticket from pause_from on is granted.
  pause_from BIGINT NOT NULL DEFAULT 0,
  pause_until BIGINT NOT NULL DEFAULT 0,
  -- Counts changes that leave earlier clients working. Nothing is installed over a higher one.
  revision INT NOT NULL DEFAULT 1,
  -- The server that the next four describe, and when they were written, in seconds.
  node VARBINARY(512) NOT NULL DEFAULT '',
  checked_at BIGINT NOT NULL DEFAULT 0,
  -- When it had started, and when it had created mylock_claim, in seconds.
  started BIGINT NOT NULL DEFAULT 0,
  tables_created BIGINT NOT NULL DEFAULT 0,
  -- Whether its commits survive a crash.
  durable TINYINT NOT NULL DEFAULT 1,
  -- Whether claims may have lost their leases, to be looked for when the pause is over.
  orphans TINYINT NOT NULL DEFAULT 0,
  -- When a call first found that it had restarted.
  returned_at BIGINT NOT NULL DEFAULT 0,
  -- The Galera node that clients with several hosts use.
  galera_node VARBINARY(512) NOT NULL DEFAULT '',
  -- For how long a run is kept in the history: at first, 30 days.
  keep_history BIGINT NOT NULL DEFAULT 2592000000000
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- One live client, or one lock that stands alone.
CREATE TABLE IF NOT EXISTS mylock_lease (
  id BIGINT NOT NULL PRIMARY KEY,
  kind ENUM('lease', 'detached', 'transaction', 'min-hold') NOT NULL,
  holder VARCHAR(255) NOT NULL,
  -- NULL, with an expires_at of 2^63 - 1, for a lock that never expires.
  ttl BIGINT,
  expires_at BIGINT NOT NULL,
  -- The number of the last call applied; -1 once the lease has ended for good.
  seq BIGINT NOT NULL DEFAULT 0,
  -- The number of its rows in mylock_break.
  breaks INT NOT NULL DEFAULT 0,
  KEY by_expiry (expires_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- One place in one name's queue. It counts until the row is deleted, expired or not.
CREATE TABLE IF NOT EXISTS mylock_claim (
  name VARBINARY(512) NOT NULL,
  -- The place in line, and the fencing token.
  ticket BIGINT NOT NULL,
  lease_id BIGINT NOT NULL,
  -- The client's number for the claim: its id times 1024, plus its part. 0 for an SQL caller's.
  claim_id BIGINT NOT NULL DEFAULT 0,
  -- The limit: 1 for a mutex, N for a semaphore, NULL for a reader.
  max_holders INT UNSIGNED,
  since BIGINT NOT NULL,
  -- The end of the minimum hold.
  keep_until BIGINT NOT NULL DEFAULT 0,
  -- Changed by a fence on Galera, where only real changes conflict between nodes.
  fences BIGINT NOT NULL DEFAULT 0,
  -- The owner's ancestors and itself, joined by dots.
  owner VARBINARY(1024),
  value VARBINARY(4096),
  PRIMARY KEY (name, ticket),
  KEY by_lease (lease_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- A broken claim. It is kept apart from the claim, whose row a fence may have locked, and
-- outlives it until the holder has been told.
CREATE TABLE IF NOT EXISTS mylock_break (
  lease_id BIGINT NOT NULL,
  claim_id BIGINT NOT NULL,
  -- From then on, anyone may delete the claim.
  deadline BIGINT NOT NULL,
  -- The first call whose every reply names this break.
  told_in BIGINT,
  -- The label of whoever broke it, and why.
  broken_by VARCHAR(255) DEFAULT NULL,
  reason VARCHAR(1000) DEFAULT NULL,
  PRIMARY KEY (lease_id, claim_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- Where tokens are drawn. A name uses slot CRC32(name) % 16384, so one-off names leave nothing behind.
CREATE TABLE IF NOT EXISTS mylock_counter (
  slot SMALLINT NOT NULL PRIMARY KEY,
  last_ticket BIGINT NOT NULL,
  -- No claim on this name has a ticket up to empty_to, so a scan can skip its deleted rows. That
  -- counts only if it is at least ticket_floor: a restore may have brought older claims back.
  name VARBINARY(512) NOT NULL DEFAULT '',
  empty_to BIGINT NOT NULL DEFAULT 0
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- All at once and in advance: inserting a slot on first use deadlocks. A slot that someone has
-- deleted comes back no lower than any claim's ticket. These reads lock nothing.
SELECT COUNT(*), (SELECT COALESCE(MAX(ticket), 0) FROM mylock_claim) INTO @mylock_slots, @mylock_token
FROM mylock_counter;

INSERT IGNORE INTO mylock_counter (slot, last_ticket)
WITH RECURSIVE digit (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM digit WHERE n < 127)
SELECT high.n * 128 + low.n, @mylock_token FROM digit AS high, digit AS low
WHERE @mylock_slots < 16384
ORDER BY 1;
