-- A client's batch: renews its lease, deletes released claims, adds new ones and reports on
-- waiting ones, in one transaction. Lists that would be empty are NULL. The reply is JSON.
CREATE PROCEDURE mylock_v1_call(
  p_lease BIGINT,
  -- Call n applies only to a lease at n - 1. NULL only asks, and leaves the lease alone.
  p_seq BIGINT,
  -- Whether the client has had the reply to call p_seq already, and only renews.
  p_repeat BOOLEAN,
  p_renew BOOLEAN,
  p_sweep BOOLEAN,
  p_releases LONGTEXT CHARACTER SET utf8mb4,
  p_adds LONGTEXT CHARACTER SET utf8mb4,
  p_slots LONGTEXT CHARACTER SET utf8mb4,
  p_asks LONGTEXT CHARACTER SET utf8mb4,
  -- The ids of the claims whose doorbells to take, and to let go.
  p_hang LONGTEXT CHARACTER SET utf8mb4,
  p_ring LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_floor, v_barrier, v_now, v_seq, v_expires_at, v_breaks, v_base, v_unused BIGINT;
  DECLARE v_plain BOOLEAN DEFAULT TRUE;
  DECLARE v_repeat, v_more BOOLEAN DEFAULT FALSE;
  DECLARE v_pinned, v_refused, v_found, v_looks, v_broken LONGTEXT CHARACTER SET ascii DEFAULT '';
  DECLARE v_present LONGTEXT CHARACTER SET ascii DEFAULT 'null';
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  CALL mylock_v1_start(v_floor, v_barrier);

  IF p_seq IS NOT NULL THEN
    SELECT seq, expires_at, breaks INTO v_seq, v_expires_at, v_breaks
    FROM mylock_lease WHERE id = p_lease FOR UPDATE;
  END IF;
  -- A statement's clock stands still while it waits for a row lock, so read it afterwards.
  SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));

  IF p_seq IS NOT NULL THEN
    IF v_seq IS NULL OR v_seq < 0 OR v_expires_at <= v_now OR v_seq NOT IN (p_seq - 1 + p_repeat, p_seq) THEN
      ROLLBACK AND NO CHAIN NO RELEASE;
      SELECT CASE
        WHEN v_seq > p_seq THEN '"late"'
        WHEN v_seq BETWEEN 0 AND p_seq - 2 + p_repeat OR v_barrier IS NOT NULL THEN '"forgotten"'
        ELSE '"expired"'
      END AS reply;
      LEAVE body;
    END IF;
    SET v_repeat = v_seq = p_seq;
    -- A repeat always writes: the first commit can be visible before it is on disk, and only a
    -- commit's own reply waits for that.
    UPDATE mylock_lease
    SET seq = p_seq, expires_at = IF(p_renew OR v_repeat, GREATEST(expires_at + 1, v_now + ttl), expires_at)
    WHERE id = p_lease;

    IF p_releases IS NOT NULL THEN
      CALL mylock_v1_release_claims(p_lease, p_releases, v_plain, v_pinned);
    END IF;
    IF p_adds IS NOT NULL AND v_repeat THEN
      CALL mylock_v1_find_claims(p_lease, p_adds, v_found);
    ELSEIF p_adds IS NOT NULL THEN
      CALL mylock_v1_add_claims(p_lease, p_adds, p_slots, v_plain, v_floor, v_barrier, v_base, v_refused, v_looks);
    END IF;
    -- A dump that is loaded only in part can take claims away and leave their lease (G2).
    IF v_barrier IS NOT NULL AND p_renew THEN
      /*M! SET STATEMENT group_concat_max_len = 1073741824 FOR */
      SELECT COALESCE(JSON_ARRAYAGG(claim_id), '[]') INTO v_present
      FROM mylock_claim FORCE INDEX (by_lease) WHERE lease_id = p_lease;
    END IF;
    IF v_breaks > 0 THEN
      CALL mylock_v1_tell_breaks(p_lease, IF(v_repeat, NULL, p_seq), v_broken);
    END IF;
  END IF;
  IF p_asks IS NOT NULL THEN
    CALL mylock_v1_answer_asks(p_asks, v_barrier, v_looks);
  END IF;

  IF p_hang IS NOT NULL AND @mylock_no_get_lock IS NOT TRUE THEN
    SELECT SUM(GET_LOCK(CONCAT('mylock:', p_lease, ':', j.claim), 0)) INTO v_unused
    FROM JSON_TABLE(p_hang, '$[*]' COLUMNS (claim BIGINT PATH '$')) AS j;
  END IF;
  -- Whoever this wakes goes on to wait for the deleted row's lock, and so for the commit.
  IF p_ring IS NOT NULL AND @mylock_no_get_lock IS NOT TRUE THEN
    SELECT SUM(RELEASE_LOCK(CONCAT('mylock:', p_lease, ':', j.claim))) INTO v_unused
    FROM JSON_TABLE(p_ring, '$[*]' COLUMNS (claim BIGINT PATH '$')) AS j;
  END IF;
  COMMIT AND NO CHAIN NO RELEASE;
  IF p_sweep THEN
    CALL mylock_v1_tidy(v_more);
  END IF;

  SELECT CONCAT('{"applied":{"base":', COALESCE(v_base, 'null'),
    ',"barrier":', COALESCE(v_barrier, 'null'),
    ',"plain":', IF(v_plain AND NOT v_repeat, 'true', 'false'),
    ',"eventful":', IF(v_floor > v_now OR v_breaks > 0, 'true', 'false'),
    ',"more_to_sweep":', IF(v_more, 'true', 'false'),
    ',"present":', v_present,
    ',"pinned":[', SUBSTRING(v_pinned, 2), '],"refused":[', SUBSTRING(v_refused, 2),
    '],"found":[', SUBSTRING(v_found, 2), '],"looks":[', SUBSTRING(v_looks, 2),
    '],"broken":[', SUBSTRING(v_broken, 2), ']}}') AS reply;
END
