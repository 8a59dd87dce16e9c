-- The new claims of a call. p_adds is
--   [[claim id, slot, name in hex, after, limit, try, owner, value in hex], ...]
-- and the nth gets ticket o_base + n. Claims that share a nonzero `try` are inserted only if all of
-- them are granted, and their names appear nowhere else in the call. p_slots is
--   [[slot, its claims' lowest after, its last claim's n], ...]
-- sorted, so that counters are always locked in one order.
CREATE PROCEDURE mylock_v1_add_claims(
  p_lease BIGINT, p_adds LONGTEXT CHARACTER SET utf8mb4, p_slots LONGTEXT CHARACTER SET utf8mb4,
  -- Whether this call's releases went as the client supposed when it chose `after`.
  p_plain BOOLEAN,
  p_ticket_floor BIGINT, p_barrier BIGINT,
  OUT o_base BIGINT,
  -- The tries that were not granted, each after a comma.
  INOUT o_refused LONGTEXT CHARACTER SET ascii,
  -- [claim id, summary] for each claim with others between `after` and itself, each after a comma.
  INOUT o_looks LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_now, v_slots, v_claim, v_after, v_limit, v_try BIGINT;
  DECLARE v_name VARBINARY(512);
  DECLARE v_unsure, v_granted BOOLEAN;
  DECLARE v_summary VARCHAR(100) CHARACTER SET ascii;
  -- A counter that has not moved past `after` proves that nobody has joined since, with no scan.
  DECLARE v_crowded CURSOR FOR
    SELECT j.claim, UNHEX(j.name), j.after * p_plain, NULLIF(j.max_holders, 0), j.try
    FROM JSON_TABLE(p_adds, '$[*]' COLUMNS (
      claim BIGINT PATH '$[0]', slot INT PATH '$[1]', name VARCHAR(1024) CHARACTER SET ascii PATH '$[2]',
      after BIGINT PATH '$[3]', max_holders BIGINT PATH '$[4]', try BIGINT PATH '$[5]')) AS j
    STRAIGHT_JOIN mylock_counter AS k FORCE INDEX (PRIMARY) ON k.slot = j.slot
    WHERE IF(p_barrier IS NOT NULL AND j.try <> 0, TRUE, k.last_ticket > j.after * p_plain AND (
      SELECT 1 FROM mylock_claim AS c FORCE INDEX (PRIMARY)
      WHERE c.name = UNHEX(j.name) AND c.ticket > j.after * p_plain LIMIT 1));
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;

  SELECT MAX(k.last_ticket), MAX(k.last_ticket > j.after * p_plain), COUNT(*) INTO o_base, v_unsure, v_slots
  FROM JSON_TABLE(p_slots, '$[*]' COLUMNS (slot INT PATH '$[0]', after BIGINT PATH '$[1]')) AS j
  STRAIGHT_JOIN mylock_counter AS k FORCE INDEX (PRIMARY) ON k.slot = j.slot
  FOR UPDATE /*!80000 OF k */;
  IF v_slots <> JSON_LENGTH(p_slots) THEN
    CALL mylock_v1_fail(78, 'mylock_counter has lost rows; run `mylock init` to restore them');
  END IF;

  IF v_unsure OR p_barrier IS NOT NULL THEN
    OPEN v_crowded;
    crowded: LOOP
      SET v_claim = NULL;
      FETCH v_crowded INTO v_claim, v_name, v_after, v_limit, v_try;
      IF v_claim IS NULL THEN LEAVE crowded; END IF;
      IF v_try = 0 THEN
        CALL mylock_v1_look(v_name, v_after, 9223372036854775807, v_limit, FALSE, v_granted, v_summary);
        SET o_looks = CONCAT(o_looks, ',[', v_claim, ',', v_summary, ']');
      ELSEIF NOT FIND_IN_SET(v_try, o_refused) THEN
        SET v_granted = FALSE;
        IF p_barrier IS NULL THEN
          CALL mylock_v1_admit(v_name, v_limit, v_granted);
        END IF;
        IF NOT v_granted THEN
          SET o_refused = CONCAT(o_refused, ',', v_try);
        END IF;
      END IF;
    END LOOP;
    CLOSE v_crowded;
  END IF;

  SET v_now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)),
    o_base = GREATEST(o_base, v_now, p_ticket_floor);
  -- Every slot exists, so this only updates; it is cheaper than an UPDATE with a join.
  INSERT INTO mylock_counter (slot, last_ticket)
  SELECT j.slot, o_base + j.n FROM JSON_TABLE(p_slots, '$[*]' COLUMNS (slot INT PATH '$[0]', n INT PATH '$[2]')) AS j
  ON DUPLICATE KEY UPDATE last_ticket = o_base + j.n;
  INSERT INTO mylock_claim (name, ticket, lease_id, claim_id, max_holders, since, owner, value)
  SELECT UNHEX(j.name), o_base + j.n, p_lease, j.claim, NULLIF(j.max_holders, 0), v_now, NULLIF(j.owner, ''), UNHEX(j.value)
  FROM JSON_TABLE(p_adds, '$[*]' COLUMNS (
    n FOR ORDINALITY, claim BIGINT PATH '$[0]', name VARCHAR(1024) CHARACTER SET ascii PATH '$[2]',
    max_holders BIGINT PATH '$[4]', try BIGINT PATH '$[5]',
    owner VARCHAR(1024) CHARACTER SET ascii PATH '$[6]', value VARCHAR(8192) CHARACTER SET ascii PATH '$[7]')) AS j
  WHERE j.try = 0 OR NOT FIND_IN_SET(j.try, o_refused);
END
