-- mylock_v1_examine, for a caller that cannot record what has changed.
CREATE PROCEDURE mylock_v1_inspect(
  -- Whether the settings name another server: a failover that nobody has recorded yet.
  OUT o_moved BOOLEAN,
  OUT o_ticket_floor BIGINT,
  OUT o_barrier BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_change VARCHAR(16) CHARACTER SET ascii;
  CALL mylock_v1_examine(v_change, o_ticket_floor, o_barrier);
  SET o_moved = v_change <=> 'moved';
END
