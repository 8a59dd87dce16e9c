-- The embedded store's statements. Each starts at a line with its name.

-- name: is_installed
SELECT COUNT(*) = 3 AND (SELECT COUNT(*) FROM pragma_table_info('mylock_settings') WHERE name = 'keep_history')
FROM sqlite_schema WHERE name IN ('mylock_run', 'mylock_job', 'mylock_history');

-- name: has_new_columns
SELECT COUNT(*) FROM pragma_table_info('mylock_settings') WHERE name = 'keep_history';

-- name: add_columns
-- What the first release's tables lack. Its programs work beside them.
ALTER TABLE mylock_settings ADD COLUMN keep_history INTEGER NOT NULL DEFAULT 2592000000000;
ALTER TABLE mylock_break ADD COLUMN broken_by TEXT;
ALTER TABLE mylock_break ADD COLUMN reason TEXT;

-- name: settings
SELECT schema_version, serves_older, max_ttl FROM mylock_settings;

-- name: keep_history
SELECT keep_history FROM mylock_settings;

-- name: configure
UPDATE mylock_settings SET max_ttl = COALESCE(?1, max_ttl), keep_history = COALESCE(?2, keep_history);

-- name: checkpoint
-- Saves what only a deleted -wal has, and leaves nothing in one whose database has been replaced.
PRAGMA wal_checkpoint(TRUNCATE);

-- name: draw
UPDATE mylock_settings SET last_ticket = MAX(last_ticket, ?1) + 1 RETURNING last_ticket;

-- name: insert_lease
INSERT INTO mylock_lease (id, kind, holder, ttl, expires_at)
VALUES (?1, ?2, ?3, ?4, COALESCE(?5 + ?4, 9223372036854775807));

-- name: lease
SELECT seq, ttl, expires_at - ?2 FROM mylock_lease WHERE id = ?1 AND expires_at > ?2;

-- name: renew
UPDATE mylock_lease SET seq = MAX(seq, ?2), expires_at = MAX(expires_at, ?3 + ttl) WHERE id = ?1;

-- name: renew_detached
UPDATE mylock_lease
SET seq = seq + 1, expires_at = COALESCE(?2 + IIF(?3 = 0, ttl, ?3), 9223372036854775807) WHERE id = ?1;

-- name: expired_leases
SELECT id FROM mylock_lease WHERE expires_at <= ?1 LIMIT ?2;

-- name: shorten_lease
UPDATE mylock_lease SET expires_at = MIN(expires_at, ?2) WHERE id = ?1;

-- name: delete_lease
DELETE FROM mylock_lease WHERE id = ?1;

-- name: insert_claim
-- Returns its token, and the one ahead.
INSERT INTO mylock_claim (lease_id, claim_id, name, ticket, max_holders, since, owner, value)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
RETURNING ticket, (SELECT MAX(c.ticket) FROM mylock_claim AS c WHERE c.name = ?3 AND c.ticket < ?4);

-- name: find_claim
SELECT ticket, NULL FROM mylock_claim WHERE lease_id = ?1 AND claim_id = ?2;

-- name: holder
SELECT l.id, l.holder FROM mylock_claim AS c JOIN mylock_lease AS l ON l.id = c.lease_id
WHERE c.name = ?1 AND c.ticket = ?2
  AND NOT EXISTS (SELECT 1 FROM mylock_break AS b WHERE b.lease_id = c.lease_id AND b.claim_id = c.claim_id);

-- name: abandon
DELETE FROM mylock_claim WHERE name = ?1 AND ticket = ?2 AND claim_id = ?3 RETURNING lease_id;

-- name: claim
SELECT c.lease_id, c.claim_id, l.kind, l.expires_at, l.seq, b.deadline IS NOT NULL
FROM mylock_claim AS c JOIN mylock_lease AS l ON l.id = c.lease_id
LEFT JOIN mylock_break AS b ON b.lease_id = c.lease_id AND b.claim_id = c.claim_id
WHERE c.name = ?1 AND c.ticket = ?2;

-- name: front
SELECT COUNT(*), MIN(max_holders), MAX(ticket) FROM mylock_claim WHERE name = ?1 AND ticket <= ?2;

-- name: behind
SELECT ticket, max_holders, lease_id, claim_id FROM mylock_claim
WHERE name = ?1 AND ticket > ?2 ORDER BY ticket LIMIT COALESCE(?3, -1);

-- name: due
-- The claims on ?1 below token ?2 whose time is up at ?3, and whether their leases have ended.
SELECT c.lease_id, c.claim_id, l.expires_at <= ?3
FROM mylock_claim AS c JOIN mylock_lease AS l ON l.id = c.lease_id
LEFT JOIN mylock_break AS b ON b.lease_id = c.lease_id AND b.claim_id = c.claim_id
WHERE c.name = ?1 AND c.ticket < ?2 AND (b.deadline <= ?3 OR MAX(l.expires_at, c.keep_until) <= ?3);

-- name: kept
-- Those of lease ?1's claims, with ids from ?2 to ?3, that are inside an unbroken minimum hold at ?4.
SELECT c.claim_id, l.holder, c.keep_until - ?4
FROM mylock_claim AS c JOIN mylock_lease AS l ON l.id = c.lease_id
LEFT JOIN mylock_break AS b ON b.lease_id = c.lease_id AND b.claim_id = c.claim_id
WHERE c.lease_id = ?1 AND c.claim_id BETWEEN ?2 AND ?3 AND c.keep_until > ?4 AND b.deadline IS NULL;

-- name: move_claim
UPDATE mylock_claim SET lease_id = ?3, owner = NULL WHERE lease_id = ?1 AND claim_id = ?2;

-- name: delete_claims
DELETE FROM mylock_claim WHERE lease_id = ?1 AND claim_id BETWEEN ?2 AND ?3;

-- name: keep
UPDATE mylock_claim SET keep_until = IIF(?3 = 0, 0, MAX(keep_until, ?3)) WHERE lease_id = ?1 AND claim_id = ?2;

-- name: insert_break
INSERT INTO mylock_break (lease_id, claim_id, deadline, broken_by, reason) VALUES (?1, ?2, ?3, ?4, ?5)
ON CONFLICT DO UPDATE SET deadline = MIN(deadline, ?3), reason = COALESCE(reason, ?5),
  broken_by = IIF(broken_by IS NULL OR reason IS NULL AND ?5 IS NOT NULL, ?4, broken_by);

-- name: breakages
SELECT claim_id, broken_by, reason FROM mylock_break WHERE lease_id = ?1 AND broken_by IS NOT NULL;

-- name: forget_breaks
-- Call ?2 proves that the client has had the replies to earlier ones.
DELETE FROM mylock_break AS b WHERE lease_id = ?1 AND told_in < ?2
  AND NOT EXISTS (SELECT 1 FROM mylock_claim AS c WHERE c.lease_id = ?1 AND c.claim_id = b.claim_id);

-- name: tell_breaks
UPDATE mylock_break SET told_in = COALESCE(told_in, ?2) WHERE lease_id = ?1 RETURNING claim_id;

-- name: delete_breaks
DELETE FROM mylock_break WHERE lease_id = ?1;

-- name: list
SELECT c.name, c.ticket, c.lease_id, c.claim_id, c.max_holders, c.since, c.keep_until, c.owner, c.value,
  l.kind, l.holder, l.expires_at, l.seq, b.deadline, ?5, NULL
FROM mylock_claim AS c JOIN mylock_lease AS l ON l.id = c.lease_id
LEFT JOIN mylock_break AS b ON b.lease_id = c.lease_id AND b.claim_id = c.claim_id
WHERE c.name BETWEEN ?1 AND ?2
  AND (NOT ?4 OR c.name IN (SELECT name FROM mylock_claim GROUP BY name HAVING COUNT(*) > 1))
ORDER BY c.name, c.ticket LIMIT ?3;

-- name: count_claims
SELECT COUNT(*) FROM mylock_claim;

-- name: changes
SELECT changes();

-- name: drop_tables
DROP VIEW mylock_history;
DROP TABLE mylock_run;
DROP TABLE mylock_job;
DROP TABLE mylock_settings;
DROP TABLE mylock_lease;
DROP TABLE mylock_claim;
DROP TABLE mylock_break;
