-- mylock_v1_start, for a session that may wait long for locks. mysqldump locks the tables one by
-- one. A transaction that met it halfway, holding a row that another waits for, would close a cycle
-- that neither deadlock detector sees. So meet it at its first table, which on MySQL is the view's.
CREATE PROCEDURE mylock_v1_start_writing(OUT o_ticket_floor BIGINT, OUT o_barrier BIGINT)
SQL SECURITY INVOKER
BEGIN
  CALL mylock_v1_start(o_ticket_floor, o_barrier);
  DELETE FROM /*!80000 mylock_claim */ /*M! mylock_break */ WHERE lease_id = 0 AND FALSE;
END
