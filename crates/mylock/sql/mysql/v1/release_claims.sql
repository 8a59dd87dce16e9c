-- The releases of a call. p_releases is [[claim id, name in hex, ticket], ...].
CREATE PROCEDURE mylock_v1_release_claims(
  p_lease BIGINT, p_releases LONGTEXT CHARACTER SET utf8mb4,
  -- Whether every one was there and has been deleted.
  OUT o_plain BOOLEAN,
  -- The ids of those that a fence pins, each after a comma.
  INOUT o_pinned LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_claim, v_ticket BIGINT;
  DECLARE v_name VARBINARY(512);
  DECLARE v_gone BOOLEAN;
  DECLARE v_releases CURSOR FOR
    SELECT j.claim, UNHEX(j.name), j.ticket FROM JSON_TABLE(p_releases, '$[*]' COLUMNS (
      claim BIGINT PATH '$[0]', name VARCHAR(1024) CHARACTER SET ascii PATH '$[1]', ticket BIGINT PATH '$[2]')) AS j;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;

  -- Each row is reached by its full primary key. Any scan would block on a fenced neighbour.
  SELECT COALESCE(SUM(c.lease_id = p_lease AND c.keep_until = 0), 0) = JSON_LENGTH(p_releases) INTO o_plain
  FROM JSON_TABLE(p_releases, '$[*]' COLUMNS (
    name VARCHAR(1024) CHARACTER SET ascii PATH '$[1]', ticket BIGINT PATH '$[2]')) AS j
  STRAIGHT_JOIN mylock_claim AS c FORCE INDEX (PRIMARY) ON c.name = UNHEX(j.name) AND c.ticket = j.ticket
  FOR UPDATE /*!80000 OF c */ SKIP LOCKED;
  IF o_plain THEN
    DELETE c FROM JSON_TABLE(p_releases, '$[*]' COLUMNS (
      name VARCHAR(1024) CHARACTER SET ascii PATH '$[1]', ticket BIGINT PATH '$[2]')) AS j
    STRAIGHT_JOIN mylock_claim AS c FORCE INDEX (PRIMARY) ON c.name = UNHEX(j.name) AND c.ticket = j.ticket;
  ELSE
    OPEN v_releases;
    releases: LOOP
      SET v_claim = NULL;
      FETCH v_releases INTO v_claim, v_name, v_ticket;
      IF v_claim IS NULL THEN LEAVE releases; END IF;
      CALL mylock_v1_drop(p_lease, v_name, v_ticket, v_gone);
      IF NOT v_gone THEN
        SET o_pinned = CONCAT(o_pinned, ',', v_claim);
      END IF;
    END LOOP;
    CLOSE v_releases;
  END IF;
END
