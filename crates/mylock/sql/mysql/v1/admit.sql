-- Would a new claim be granted at once? The caller has locked the name's counter.
CREATE PROCEDURE mylock_v1_admit(p_name VARBINARY(512), p_limit INT UNSIGNED, OUT o_granted BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_summary VARCHAR(100) CHARACTER SET ascii;
  DECLARE v_cleared INT;
  CALL mylock_v1_look(p_name, 0, 9223372036854775807, p_limit, FALSE, o_granted, v_summary);
  IF NOT o_granted THEN
    CALL mylock_v1_clear(p_name, 0, 9223372036854775807, TRUE, v_cleared);
    CALL mylock_v1_look(p_name, 0, 9223372036854775807, p_limit, FALSE, o_granted, v_summary);
  END IF;
END
