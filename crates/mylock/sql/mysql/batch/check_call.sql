-- Refuses a call that is not as docs/protocol.md says.
CREATE PROCEDURE mylock_internal_check_call(
  p_lease BIGINT, p_seq BIGINT, p_ops LONGTEXT CHARACTER SET utf8mb4, p_watch LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  DECLARE c_item VARCHAR(100) CHARACTER SET utf8mb4 DEFAULT '[{]"id":[1-9][0-9]{0,14},"name":"(?=[0-9a-f]{2,1024}")(?:[0-7][0-9a-f])++"';
  DECLARE c_placed VARCHAR(200) CHARACTER SET utf8mb4 DEFAULT CONCAT(c_item, ',"token":[1-9][0-9]{0,15}');
  DECLARE v_ops VARCHAR(40) CHARACTER SET ascii DEFAULT 'leave,join,record,keep,detach,abandon';
  DECLARE v_op VARCHAR(8) CHARACTER SET ascii;
  DECLARE v_keys BIGINT;
  IF LENGTH(p_ops) > 4194304 OR LENGTH(p_watch) > 4194304 OR NOT JSON_VALID(p_ops) OR NOT JSON_VALID(p_watch) THEN
    CALL mylock_internal_fail(64, 'ops and watch must each be JSON of at most 4 MiB, or NULL');
  ELSEIF p_lease IS NULL OR p_seq < (p_ops IS NOT NULL)
    OR p_seq IS NULL AND JSON_LENGTH(p_ops) > JSON_CONTAINS_PATH(p_ops, 'one', '$.abandon') + JSON_CONTAINS_PATH(p_ops, 'one', '$.record')
  THEN
    CALL mylock_internal_fail(64, 'a call needs a lease from mylock_open, and one with ops a seq from 1 up');
  END IF;
  BEGIN
    -- The plainest lists are known by their text, in a tenth of the time. Under this length, none is too long.
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END;
    IF LENGTH(p_ops) <= 21000 AND p_ops COLLATE utf8mb4_bin REGEXP
      CONCAT('^[{](?:"leave":\\[(?:', c_placed, '[}],?)++\\],?)?(?:"join":\\[(?:', c_item, '[}],?)++\\])?[}]$')
    THEN
      SET p_ops = NULL;
    END IF;
    IF LENGTH(p_watch) <= 31000
      AND p_watch COLLATE utf8mb4_bin REGEXP CONCAT('^\\[(?:', c_placed, '(?:,"place":[0-9]{1,9})?[}],?)++\\]$')
    THEN
      SET p_watch = NULL;
    END IF;
  END;
  -- No valid value has a colon, so the colons count the keys, and show one that is unknown.
  SET v_keys = LENGTH(CONCAT_WS('', p_ops, p_watch)) - LENGTH(REPLACE(CONCAT_WS('', p_ops, p_watch), ':', ''));
  IF LOCATE('"close"', p_ops) AND CAST(JSON_EXTRACT(p_ops, '$.close') AS BINARY) = 'true' THEN SET v_keys = v_keys - 1; END IF;
  IF p_watch IS NOT NULL THEN CALL mylock_internal_check_list('watch', p_watch, v_keys); END IF;
  WHILE v_keys > 0 AND v_ops <> '' DO
    SET v_op = SUBSTRING_INDEX(v_ops, ',', 1), v_ops = SUBSTRING(v_ops, LENGTH(v_op) + 2);
    IF JSON_CONTAINS_PATH(p_ops, 'one', CONCAT('$.', v_op)) THEN
      SET v_keys = v_keys - 1;
      CALL mylock_internal_check_list(v_op, JSON_EXTRACT(p_ops, CONCAT('$.', v_op)), v_keys);
    END IF;
  END WHILE;
  IF v_keys <> 0 OR JSON_TYPE(p_ops) <> 'OBJECT' THEN
    CALL mylock_internal_fail(64, 'ops must be an object, and no key may be unknown, repeated or null; see docs/protocol.md');
  END IF;
END
