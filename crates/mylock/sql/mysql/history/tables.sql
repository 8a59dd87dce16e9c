-- Locks work without these tables, and without any grant on them. Times are as in the other tables.

-- One run under one name, or one broken claim. With no outcome it is running, or has expired.
CREATE TABLE IF NOT EXISTS mylock_run (
  name VARBINARY(512) NOT NULL,
  ticket BIGINT NOT NULL,
  lease_id BIGINT NOT NULL,
  claim_id BIGINT NOT NULL,
  holder VARCHAR(255) NOT NULL,
  granted_at BIGINT NOT NULL,
  -- NULL for a claim that was recorded only by its break. Then granted_at is when it joined.
  waited BIGINT,
  -- Until it has an outcome, this is the last that is known of its lease's expiry. A broken run
  -- has the claim's deadline here until it is known to have stopped.
  ended_at BIGINT NOT NULL,
  outcome ENUM('ok', 'failed', 'stopped', 'lost', 'broken'),
  exit_code INT,
  broken_by VARCHAR(255),
  reason VARCHAR(1000),
  PRIMARY KEY (name, ticket),
  KEY by_name (name, granted_at),
  KEY by_time (granted_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- One name that has recorded runs. It keeps the last success after that run has been trimmed.
CREATE TABLE IF NOT EXISTS mylock_job (
  name VARBINARY(512) NOT NULL PRIMARY KEY,
  first_ticket BIGINT NOT NULL,
  -- Whether it has run more than once, as a one-off name has not.
  repeats TINYINT NOT NULL,
  used_at BIGINT NOT NULL,
  succeeded_at BIGINT,
  KEY by_use (repeats, used_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
