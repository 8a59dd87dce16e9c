-- Pins claims until the caller's transaction ends. Otherwise it rolls back, forbids further writes
-- and raises an error (G4).
CREATE PROCEDURE mylock_internal_fence(
  -- [{"name": in hex, "token": ...}, ...], which the caller has checked.
  p_claims LONGTEXT CHARACTER SET utf8mb4,
  -- Whether a token may be a waiter's. A client passes only those that it was told are held.
  p_by_hand BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  BEGIN
    DECLARE EXIT HANDLER FOR 1305
      CALL mylock_internal_fail(64, 'a fence needs an open transaction; begin one, and call the fence first in it');
    SAVEPOINT mylock_fence;
    ROLLBACK TO SAVEPOINT mylock_fence;
  END;
  BEGIN
    DECLARE v_level VARCHAR(16) CHARACTER SET ascii
      DEFAULT /*!80000 @@session.transaction_isolation */ /*M! @@session.tx_isolation */;
    DECLARE v_lowest, v_barrier, v_token, v_lease, v_claim, v_first, v_unused BIGINT;
    DECLARE v_name VARBINARY(512);
    DECLARE v_change VARCHAR(16) CHARACTER SET ascii;
    DECLARE v_granted, v_held, v_may_wait, v_hidden BOOLEAN;
    DECLARE v_pinning, v_late, v_relaxed BOOLEAN DEFAULT FALSE;
    DECLARE v_claims CURSOR FOR
      SELECT UNHEX(j.name), j.ticket FROM JSON_TABLE(p_claims, '$[*]' COLUMNS (
        name VARCHAR(1024) CHARACTER SET ascii PATH '$.name', ticket BIGINT PATH '$.token')) AS j;
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    -- Rolling back also frees the gap lock that a read of a missing row takes.
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
      CALL mylock_internal_forbid_writes();
      IF v_relaxed THEN CALL mylock_internal_isolate_snapshots(TRUE, v_relaxed); END IF;
      RESIGNAL;
    END;
    -- At this level every read locks, and MariaDB would fail one that meets a renewal of the lease.
    IF v_level = 'SERIALIZABLE' THEN CALL mylock_internal_isolate_snapshots(FALSE, v_relaxed); END IF;
    CALL mylock_internal_examine(v_change, v_lowest, v_barrier);
    IF v_change = 'moved' THEN
      CALL mylock_internal_refuse_replica();
    END IF;

    -- First check every claim, then pin every claim. A grant stays true for as long as its row is
    -- there, so nothing can change in between that the pin would miss.
    passes: LOOP
      OPEN v_claims;
      claims: LOOP
        SET v_name = NULL, v_lease = NULL, v_held = FALSE;
        FETCH v_claims INTO v_name, v_token;
        IF v_name IS NULL THEN LEAVE claims; END IF;
        IF NOT v_pinning THEN
          -- Plain reads, so that a snapshot from before the grant is refused.
          CALL mylock_internal_look(v_name, 0, v_token, NULL, v_barrier, v_granted, v_unused, v_unused, v_first, v_lease, v_claim);
          SELECT l.expires_at > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))
            AND l.seq >= 0 AND l.kind <> 'min-hold' AND b.lease_id IS NULL AND v_granted, l.kind = 'lease'
          INTO v_held, v_may_wait FROM mylock_lease AS l
          LEFT JOIN mylock_break AS b ON b.lease_id = l.id AND b.claim_id = v_claim
          WHERE l.id = v_lease;
          IF v_held AND v_may_wait AND (p_by_hand OR v_level = 'READ-UNCOMMITTED') THEN
            -- A level that was set for one transaction does not show. At the higher ones the next
            -- read locks a gap, which can be undone only if nothing came before the fence.
            IF v_level <> 'READ-UNCOMMITTED' THEN
              ROLLBACK TO SAVEPOINT mylock_fence;
              CALL mylock_internal_has_worked(v_late);
              -- On Galera that rollback can empty the write set. A second one to the same savepoint
              -- would then cut the set in mid-event, and the cluster would expel this node.
              SAVEPOINT mylock_fence;
            END IF;
            IF NOT v_late THEN
              CALL mylock_internal_find_uncommitted(v_name, v_first, v_hidden);
              SET v_held = NOT v_hidden;
            END IF;
          END IF;
        ELSEIF @mylock_server LIKE 'galera:%' THEN
          UPDATE mylock_claim SET fences = fences + 1 WHERE name = v_name AND ticket = v_token;
          SET v_held = ROW_COUNT() = 1;
        ELSE
          BEGIN
            -- With MariaDB's innodb_snapshot_isolation, a claim that has gone gives an error.
            DECLARE EXIT HANDLER FOR 1020 SET v_held = FALSE;
            SELECT TRUE INTO v_held FROM mylock_claim WHERE name = v_name AND ticket = v_token LOCK IN SHARE MODE;
          END;
        END IF;
        IF NOT v_held THEN
          CALL mylock_internal_fail(76, 'the token does not hold the lock, or the transaction is older than the grant; it cannot write, so roll it back');
        END IF;
      END LOOP;
      CLOSE v_claims;
      IF v_pinning THEN LEAVE passes; END IF;
      -- Under SERIALIZABLE those reads locked the lease and the gaps around the claims. This frees
      -- them if nothing came before the fence. Otherwise they would stop the lease's renewals.
      ROLLBACK TO SAVEPOINT mylock_fence;
      IF v_level = 'SERIALIZABLE' THEN
        CALL mylock_internal_has_worked(v_late);
        IF v_late THEN
          CALL mylock_internal_fail(64, 'under SERIALIZABLE the fence must come first in its transaction, and only once; roll back');
        END IF;
      END IF;
      RELEASE SAVEPOINT mylock_fence;
      SET v_pinning = TRUE;
    END LOOP;
    IF v_relaxed THEN CALL mylock_internal_isolate_snapshots(TRUE, v_relaxed); END IF;
  END;
END
