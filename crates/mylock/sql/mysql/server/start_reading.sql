-- mylock_internal_start, for a client that may be only looking at this server. It records nothing: a
-- Galera node that has restarted must not pause those who use another.
CREATE PROCEDURE mylock_internal_start_reading()
SQL SECURITY INVOKER
BEGIN
  DECLARE v_change VARCHAR(16) CHARACTER SET ascii;
  DECLARE v_unused BIGINT;
  REPEAT
    COMMIT AND NO CHAIN NO RELEASE;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    START TRANSACTION;
    CALL mylock_internal_examine(v_change, v_unused, v_unused);
  UNTIL NOT v_change <=> 'unsynced' END REPEAT;
  IF v_change = 'moved' THEN
    CALL mylock_internal_refuse_replica();
  END IF;
END
