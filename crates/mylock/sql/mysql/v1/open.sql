-- Opens a client's lease, for p_ttl or the installation's max_ttl if that is less. The reply is
-- [lease, ttl, whether any lease has expired].
CREATE PROCEDURE mylock_v1_open(p_holder VARBINARY(1020), p_ttl BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_floor, v_barrier, v_lease BIGINT;
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_untidy BOOLEAN;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  CALL mylock_v1_start(v_floor, v_barrier);
  -- The share lock makes a longer lease commit before max_ttl can be lowered.
  SELECT LEAST(p_ttl, max_ttl) INTO p_ttl FROM mylock_settings WHERE id = 1 LOCK IN SHARE MODE;
  CALL mylock_v1_new_lease('lease', CONVERT(p_holder USING utf8mb4), p_ttl, v_lease);
  SELECT MIN(expires_at) <= v_now INTO v_untidy FROM mylock_lease;
  COMMIT AND NO CHAIN NO RELEASE;
  SELECT CONCAT('[', v_lease, ',', p_ttl, ',', IF(v_untidy, 'true', 'false'), ']') AS reply;
END
