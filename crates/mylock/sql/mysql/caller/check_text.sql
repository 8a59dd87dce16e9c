-- Refuses a name or holder that the server has altered: unless the caller's sql_mode is strict, it
-- cuts or patches an argument with only a warning, and two names become one (G9). The first other
-- statement clears that warning, so each public procedure begins by saving it in @mylock_warning.
CREATE PROCEDURE mylock_internal_check_text(p_name LONGTEXT CHARACTER SET utf8mb4, p_holder LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  -- MariaDB also keeps the warnings of earlier statements, so there the text must show the damage.
  IF @mylock_warning = 1300 /*M! AND FALSE */ OR @mylock_warning = 1366 AND @mylock_message REGEXP 'name|holder'
    /*M! AND LOCATE('``.``.', @mylock_message) AND LOCATE('?', CONCAT(p_name, p_holder)) */
  THEN
    CALL mylock_internal_fail(64, 'a name or holder is not valid UTF-8; check the text, and the connection''s character set');
  ELSEIF @mylock_warnings > 1 AND @mylock_warning IN (1265, 1292, 1366)
    /*M! AND LOCATE('?', CONCAT(p_name, p_holder)) */
  THEN
    -- Only the last warning is known, and an earlier one may be about the name.
    CALL mylock_internal_fail(64, 'the server had to alter several arguments; pass valid UTF-8 and plain numbers');
  ELSEIF @mylock_warning = 1265 AND @mylock_message REGEXP 'name|holder'
    AND 128 IN (CHAR_LENGTH(p_name), CHAR_LENGTH(p_holder))
  THEN
    CALL mylock_internal_fail(64, 'a name or holder is over 128 characters; shorten it, or use mylock_acquire');
  END IF;
END
