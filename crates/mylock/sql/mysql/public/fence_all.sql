-- mylock_fence for all the names of a client's request, which mylock_sync has answered as held.
-- docs/protocol.md describes the list.
CREATE PROCEDURE mylock_fence_all(claims LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  BEGIN
    DECLARE v_keys BIGINT;
    -- A bad argument must not let the writes through either.
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
      BEGIN
        -- There is no transaction.
        DECLARE EXIT HANDLER FOR 1305 BEGIN END;
        SAVEPOINT mylock_fence;
        RELEASE SAVEPOINT mylock_fence;
        CALL mylock_internal_forbid_writes();
      END;
      RESIGNAL;
    END;
    -- The plainest lists are known by their text.
    IF (LENGTH(claims) < 2000 AND claims COLLATE utf8mb4_bin REGEXP
      '^\\[(?:[{]"id":[1-9][0-9]{0,14},"name":"(?=[0-9a-f]{2,1024}")(?:[0-7][0-9a-f])++",(?:"part":[1-9]?[0-9],)?"token":[1-9][0-9]{0,15}[}](?:,(?=[{])|(?=\\])))++\\]\\z')
      IS NOT TRUE
    THEN
      -- No valid value has a colon, so the colons count the keys.
      SET v_keys = LENGTH(claims) - LENGTH(REPLACE(claims, ':', ''));
      IF (v_keys > 0 AND LENGTH(claims) <= 4194304 AND JSON_VALID(claims)) IS NOT TRUE THEN
        CALL mylock_internal_fail(64, 'claims must be a JSON array of 1 to 1000 objects, each with an id, a name and a token');
      END IF;
      CALL mylock_internal_check_list('claims', claims, v_keys);
      IF v_keys <> 0 THEN
        CALL mylock_internal_fail(64, 'no key in claims may be unknown, repeated or null; see docs/protocol.md');
      END IF;
    END IF;
  END;
  CALL mylock_internal_fence(claims, FALSE);
END
