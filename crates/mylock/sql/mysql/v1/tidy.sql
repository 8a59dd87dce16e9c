-- Sweeps a little after a call has done its own work, which a failure here must not spoil.
CREATE PROCEDURE mylock_v1_tidy(OUT o_more BOOLEAN)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_claims INT;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION ROLLBACK AND NO CHAIN NO RELEASE;
  SET o_more = FALSE;
  CALL mylock_v1_sweep(16, v_claims, o_more);
END
