-- Opens a client's lease, for p_ttl or the installation's max_ttl if that is less.
CREATE PROCEDURE mylock_v1_open(p_holder VARBINARY(1020), p_ttl BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_floor, v_barrier, v_lease BIGINT;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK AND NO CHAIN NO RELEASE; RESIGNAL; END;
  CALL mylock_v1_start(v_floor, v_barrier);
  -- The share lock makes a longer lease commit before max_ttl can be lowered.
  SELECT LEAST(p_ttl, max_ttl) INTO p_ttl FROM mylock_settings WHERE id = 1 LOCK IN SHARE MODE;
  CALL mylock_v1_new_lease('lease', CONVERT(p_holder USING utf8mb4), p_ttl, v_lease);
  COMMIT AND NO CHAIN NO RELEASE;
  SELECT CONCAT('[', v_lease, ',', p_ttl, ']') AS reply;
END
