-- Sums up the claims on a name with tickets above p_after and below p_ticket, as
-- [count, smallest limit, first ticket, blocker]. The blocker is the last of them that must leave
-- before a claim with p_limit can be granted. NULL if p_mine is true and p_ticket is not there.
--
-- p_after only spares the scan the deleted rows that the server has yet to purge.
CREATE PROCEDURE mylock_v1_look(
  p_name VARBINARY(512), p_after BIGINT, p_ticket BIGINT, p_limit INT UNSIGNED, p_mine BOOLEAN,
  OUT o_granted BOOLEAN,
  OUT o_summary VARCHAR(100) CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_ahead, v_room, v_first, v_last, v_blocker BIGINT;
  SELECT COUNT(*) - p_mine, MIN(max_holders), MIN(ticket), MAX(ticket),
    MAX(IF(ticket < p_ticket AND 1 IN (max_holders, p_limit), ticket, NULL))
  INTO v_ahead, v_room, v_first, v_last, v_blocker
  FROM mylock_claim FORCE INDEX (PRIMARY)
  WHERE name = p_name AND ticket > p_after AND ticket <= p_ticket;
  IF p_mine AND NOT v_last <=> p_ticket THEN
    SET o_granted = FALSE, o_summary = NULL;
  ELSE
    -- The rule: a claim's position is at most the smallest limit up to and including its own.
    SET o_granted = COALESCE(v_ahead < v_room, TRUE) AND COALESCE(v_ahead < p_limit, TRUE),
      o_summary = CONCAT('[', v_ahead, ',', COALESCE(v_room, 'null'), ',',
        COALESCE(v_first, 'null'), ',', COALESCE(v_blocker, 'null'), ']');
  END IF;
END
