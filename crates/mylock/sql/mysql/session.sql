-- A procedure keeps the mode and character set that it was created under.
SET NAMES utf8mb4;

SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1,
  sql_safe_updates = 0, sql_big_selects = 1, lock_wait_timeout = 3;
