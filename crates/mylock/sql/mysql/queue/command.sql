-- Amends a claim or sweeps for the Rust client, and gives the outcome as a row.
CREATE PROCEDURE mylock_internal_command(
  p_action VARCHAR(16) CHARACTER SET ascii, p_name VARBINARY(512), p_token BIGINT, p_time BIGINT, p_seq BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_outcome, v_claims INT;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  IF p_action = 'sweep' THEN
    CALL mylock_internal_sweep(64, v_claims, v_outcome);
    IF NOT v_outcome THEN CALL mylock_internal_sweep_history(v_outcome); END IF;
  ELSE
    CALL mylock_internal_amend(p_action, p_name, p_token, p_time, p_seq, NULL, v_outcome);
  END IF;
  SELECT v_outcome, v_claims;
END
