-- Adds a row for each broken claim of a lease that the caller has locked.
CREATE PROCEDURE mylock_internal_tell_breaks(
  p_lease BIGINT,
  -- The number of the call, or NULL if it is a repeat.
  p_seq BIGINT,
  INOUT io_rows LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_claim, v_told_in, v_left BIGINT;
  DECLARE v_row TEXT CHARACTER SET ascii;
  DECLARE v_breaks CURSOR FOR SELECT claim_id, told_in FROM mylock_break WHERE lease_id = p_lease;
  DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
  OPEN v_breaks;
  LOOP
    FETCH v_breaks INTO v_claim, v_told_in;
    CALL mylock_internal_broken_row(p_lease, v_claim, v_row);
    SET io_rows = CONCAT_WS(',', io_rows, v_row);
    IF v_told_in IS NULL THEN
      UPDATE mylock_break SET told_in = p_seq WHERE lease_id = p_lease AND claim_id = v_claim;
    ELSEIF v_told_in < p_seq THEN
      -- A later call proves that the client has had the reply.
      SELECT COUNT(*) INTO v_left FROM mylock_claim WHERE lease_id = p_lease AND claim_id = v_claim;
      IF v_left = 0 THEN
        DELETE FROM mylock_break WHERE lease_id = p_lease AND claim_id = v_claim;
        UPDATE mylock_lease SET breaks = breaks - 1 WHERE id = p_lease;
      END IF;
    END IF;
  END LOOP;
END
