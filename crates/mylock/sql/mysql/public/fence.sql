-- Call this first in a transaction. The lock cannot then pass on until the transaction ends.
-- Unless the token holds the lock, it rolls back and raises an error.
CREATE PROCEDURE mylock_fence(name LONGTEXT CHARACTER SET utf8mb4, token BIGINT)
SQL SECURITY INVOKER
BEGIN
  CALL mylock_v1_check_claim(name, token);
  CALL mylock_v1_fence(CONCAT('[["', HEX(name), '",', token, ']]'));
END
