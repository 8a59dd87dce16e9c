-- Stops here if the database has an acquire_lock or release_lock that is not mylock's.
SET @mylock_fact = IF(
  EXISTS (SELECT 1 FROM information_schema.ROUTINES
    WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_TYPE = 'PROCEDURE'
      AND LOWER(ROUTINE_NAME) IN ('acquire_lock', 'release_lock') AND ROUTINE_COMMENT <> 'mylock'),
  'CALL mylock_v1_fail(78, ''acquire_lock or release_lock exists already; drain the old lock table first, then add --replace'')',
  'DO 0');
PREPARE mylock_probe FROM @mylock_fact;
EXECUTE mylock_probe;
DEALLOCATE PREPARE mylock_probe;
