-- For a repeated call: [claim id, ticket] for each of its new claims that is there, each after a comma.
CREATE PROCEDURE mylock_v1_find_claims(
  p_lease BIGINT, p_adds LONGTEXT CHARACTER SET utf8mb4, INOUT o_found LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_claim, v_ticket BIGINT;
  DECLARE v_claims CURSOR FOR
    SELECT c.claim_id, c.ticket
    FROM JSON_TABLE(p_adds, '$[*]' COLUMNS (
      claim BIGINT PATH '$[0]', name VARCHAR(1024) CHARACTER SET ascii PATH '$[2]')) AS j
    STRAIGHT_JOIN mylock_claim AS c FORCE INDEX (PRIMARY) ON c.name = UNHEX(j.name)
    WHERE c.lease_id = p_lease AND c.claim_id = j.claim;
  DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
  OPEN v_claims;
  LOOP
    FETCH v_claims INTO v_claim, v_ticket;
    SET o_found = CONCAT(o_found, ',[', v_claim, ',', v_ticket, ']');
  END LOOP;
END
