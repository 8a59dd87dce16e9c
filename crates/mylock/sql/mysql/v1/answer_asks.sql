-- Reports on waiting claims. p_asks is [[claim id, name in hex, after, ticket, limit, clear], ...],
-- where `clear` asks to delete what has expired ahead.
CREATE PROCEDURE mylock_v1_answer_asks(
  p_asks LONGTEXT CHARACTER SET utf8mb4, p_barrier BIGINT,
  -- [claim id, summary or null] for each, after a comma.
  INOUT o_looks LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_claim, v_after, v_ticket, v_limit BIGINT;
  DECLARE v_name VARBINARY(512);
  DECLARE v_clear, v_granted BOOLEAN;
  DECLARE v_cleared INT;
  DECLARE v_summary VARCHAR(100) CHARACTER SET ascii;
  DECLARE v_asks CURSOR FOR
    SELECT j.claim, UNHEX(j.name), j.after, j.ticket, NULLIF(j.max_holders, 0), j.clear
    FROM JSON_TABLE(p_asks, '$[*]' COLUMNS (
      claim BIGINT PATH '$[0]', name VARCHAR(1024) CHARACTER SET ascii PATH '$[1]', after BIGINT PATH '$[2]',
      ticket BIGINT PATH '$[3]', max_holders BIGINT PATH '$[4]', clear INT PATH '$[5]')) AS j;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  OPEN v_asks;
  asks: LOOP
    SET v_claim = NULL;
    FETCH v_asks INTO v_claim, v_name, v_after, v_ticket, v_limit, v_clear;
    IF v_claim IS NULL THEN LEAVE asks; END IF;
    IF v_clear AND p_barrier IS NULL THEN
      CALL mylock_v1_clear(v_name, v_after, v_ticket, FALSE, v_cleared);
    END IF;
    CALL mylock_v1_look(v_name, v_after, v_ticket, v_limit, TRUE, v_granted, v_summary);
    CALL mylock_v1_secure_look(v_name, v_ticket, v_granted, v_summary);
    SET o_looks = CONCAT(o_looks, ',[', v_claim, ',', COALESCE(v_summary, 'null'), ']');
  END LOOP;
  CLOSE v_asks;
END
