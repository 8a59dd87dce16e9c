-- Moves io_token, up to which every claim on the name is granted, on to the last granted claim.
-- Grants are a prefix of the queue, so it can halve its way there.
CREATE PROCEDURE mylock_internal_last_granted(
  p_name VARBINARY(512), p_from BIGINT, p_barrier BIGINT, INOUT io_token BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_token, v_place, v_room, v_unused BIGINT;
  DECLARE v_step BIGINT DEFAULT 1;
  DECLARE v_longest BIGINT DEFAULT 4294967295;
  DECLARE v_granted BOOLEAN;
  steps: WHILE v_step > 0 DO
    SELECT COUNT(*), MAX(ticket) INTO v_step, v_token FROM (
      SELECT ticket FROM mylock_claim FORCE INDEX (PRIMARY)
      WHERE name = p_name AND ticket > io_token ORDER BY ticket LIMIT v_step) AS further;
    IF v_step = 0 THEN LEAVE steps; END IF;
    CALL mylock_internal_look(p_name, p_from, v_token, NULL, p_barrier, v_granted, v_place, v_room, v_unused, v_unused, v_unused);
    IF v_granted THEN
      SET io_token = v_token, v_step = LEAST(v_room - v_place, v_longest);
    ELSE
      SET v_longest = v_step DIV 2, v_step = v_longest;
    END IF;
  END WHILE;
END
