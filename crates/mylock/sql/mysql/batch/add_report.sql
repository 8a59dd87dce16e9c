-- Adds the rows of mylock_internal_report to a reply.
CREATE PROCEDURE mylock_internal_add_report(
  p_lease BIGINT, p_claim BIGINT, p_name VARBINARY(512), p_token BIGINT, p_writes BOOLEAN, p_lowest BIGINT, p_barrier BIGINT,
  INOUT io_rows LONGTEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_granted, v_place, v_room BIGINT;
  DECLARE v_later LONGTEXT CHARACTER SET ascii;
  CALL mylock_internal_report(p_lease, p_claim, p_name, p_token, p_writes, p_lowest, p_barrier, v_granted, v_place, v_room, v_later);
  IF v_granted IS NULL THEN CALL mylock_internal_broken_row(p_lease, p_claim, v_later); END IF;
  SET io_rows = CONCAT_WS(',', io_rows, IF(v_granted IS NULL, NULL,
    JSON_ARRAY(p_claim, IF(v_granted, 'held', IF(p_barrier IS NULL, 'waiting', 'paused')), p_token, NULL, v_place, v_room)), v_later);
END
