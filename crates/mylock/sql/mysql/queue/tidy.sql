-- Sweeps a little beside a call's own work, which a failure here must not spoil, and notes when to go on.
CREATE PROCEDURE mylock_internal_tidy()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_claims INT;
  DECLARE v_more BOOLEAN;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION ROLLBACK AND NO CHAIN NO RELEASE;
  SET @mylock_sweep_at = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + 1000000, @mylock_swept = CAST(DATABASE() AS BINARY);
  CALL mylock_internal_sweep(16, v_claims, v_more);
  SET @mylock_sweep_at = IF(v_more, 0, @mylock_sweep_at);
END
