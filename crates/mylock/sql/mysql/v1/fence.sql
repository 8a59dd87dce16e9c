-- Pins claims until the caller's transaction ends, or rolls it back and raises an error (G4).
-- p_claims is [[name in hex, ticket], ...].
CREATE PROCEDURE mylock_v1_fence(p_claims LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_floor, v_barrier, v_ticket, v_lease, v_claim, v_limit, v_ahead, v_room BIGINT;
  DECLARE v_name VARBINARY(512);
  DECLARE v_moved, v_held BOOLEAN;
  DECLARE v_pinning BOOLEAN DEFAULT FALSE;
  DECLARE v_claims CURSOR FOR
    SELECT UNHEX(j.name), j.ticket FROM JSON_TABLE(p_claims, '$[*]' COLUMNS (
      name VARCHAR(1024) CHARACTER SET ascii PATH '$[0]', ticket BIGINT PATH '$[1]')) AS j;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  -- Rolling back also frees the gap lock that a read of a missing row takes.
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  BEGIN
    DECLARE EXIT HANDLER FOR 1305
      CALL mylock_v1_fail(64, 'a fence needs an open transaction; begin one, and call the fence first in it');
    SAVEPOINT mylock_fence;
    ROLLBACK TO SAVEPOINT mylock_fence;
  END;
  CALL mylock_v1_inspect(v_moved, v_floor, v_barrier);
  IF v_moved THEN
    CALL mylock_v1_refuse_replica();
  END IF;

  -- First check every claim, then pin every claim. A grant stays true for as long as its row is
  -- there, so nothing can change in between that the pin would miss.
  passes: LOOP
    OPEN v_claims;
    claims: LOOP
      SET v_name = NULL, v_lease = NULL, v_held = FALSE;
      FETCH v_claims INTO v_name, v_ticket;
      IF v_name IS NULL THEN LEAVE claims; END IF;
      IF NOT v_pinning THEN
        -- Plain reads, so that a snapshot from before the grant is refused.
        SELECT lease_id, claim_id, max_holders INTO v_lease, v_claim, v_limit
        FROM mylock_claim WHERE name = v_name AND ticket = v_ticket;
        SELECT COUNT(*), MIN(max_holders) INTO v_ahead, v_room
        FROM mylock_claim FORCE INDEX (PRIMARY) WHERE name = v_name AND ticket < v_ticket;
        SELECT l.expires_at > TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))
          AND l.seq >= 0 AND l.kind <> 'min-hold' AND b.lease_id IS NULL
          AND COALESCE(v_ahead < v_room, TRUE) AND COALESCE(v_ahead < v_limit, TRUE)
          AND COALESCE(v_ticket < v_barrier, TRUE)
        INTO v_held FROM mylock_lease AS l
        LEFT JOIN mylock_break AS b ON b.lease_id = l.id AND b.claim_id = v_claim
        WHERE l.id = v_lease;
      ELSEIF @mylock_server LIKE 'galera:%' THEN
        UPDATE mylock_claim SET fences = fences + 1 WHERE name = v_name AND ticket = v_ticket;
        SET v_held = ROW_COUNT() = 1;
      ELSE
        BEGIN
          -- With MariaDB's innodb_snapshot_isolation, a claim that has gone gives an error.
          DECLARE EXIT HANDLER FOR 1020 SET v_held = FALSE;
          SELECT TRUE INTO v_held FROM mylock_claim WHERE name = v_name AND ticket = v_ticket LOCK IN SHARE MODE;
        END;
      END IF;
      IF NOT v_held THEN
        CALL mylock_v1_fail(76, 'the token does not hold the lock, or the transaction is older than the grant; it was rolled back');
      END IF;
    END LOOP;
    CLOSE v_claims;
    IF v_pinning THEN LEAVE passes; END IF;
    -- Under SERIALIZABLE those reads locked the lease and the gaps around the claims. If nothing
    -- came before the fence, this frees them.
    ROLLBACK TO SAVEPOINT mylock_fence;
    RELEASE SAVEPOINT mylock_fence;
    SET v_pinning = TRUE;
  END LOOP;
END
